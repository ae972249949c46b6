// What the library and its plans tell about themselves, as structs and as JSON.
#include <nlohmann/json.hpp>
#include <set>

#include "api/fixture.hpp"

namespace ck::test {
namespace {

using Json = nlohmann::json;

Json ask(ck_status (*question)(const char**)) {
  const char* text = nullptr;
  ckplan::check(question(&text));
  return Json::parse(text);
}

const Json& named(const Json& list, const std::string& name) {
  const auto found = std::ranges::find_if(list, [&](const Json& item) { return item.at("name") == name; });
  REQUIRE(found != list.end());
  return *found;
}

TEST_CASE("versions and status names") {
  CHECK(ck_abi_version() == CK_ABI_VERSION);
  CHECK(std::ranges::count(std::string(ck_version()), '.') == 2);
  CHECK(ck_status_name(CK_OK) == std::string("CK_OK"));
  CHECK(ck_status_name(CK_ERROR_UNBOUND_SLOT) == std::string("CK_ERROR_UNBOUND_SLOT"));
  std::set<std::string> names;
  for (int status = CK_OK; status <= CK_ERROR_INTERNAL + 1; ++status)
    names.insert(ck_status_name(static_cast<ck_status>(status)));
  CHECK(names.size() == CK_ERROR_INTERNAL + 2);
}

TEST_CASE("an answer needs somewhere to go, of the right size") {
  const Plan plan = make_plan();
  for (auto* question : {ck_devices_json, ck_ops_json, ck_kernels_json}) {
    CHECK_THAT(outcome(question(nullptr)), is_invalid({"json is null"}));
  }
  CHECK_THAT(outcome(ck_plan_json(plan.handle(), nullptr)), is_invalid({"json is null"}));
  CHECK_THAT(outcome(ck_plan_get_info(plan.handle(), nullptr)), is_invalid({"info is null"}));
  for (const size_t size : {size_t{0}, sizeof(ck_plan_info) - 8, SIZE_MAX}) {
    ck_plan_info info{};
    info.struct_size = size;
    CHECK_THAT(outcome(ck_plan_get_info(plan.handle(), &info)),
               is_invalid({"struct_size " + std::to_string(size)}));
    CHECK(info.op == nullptr);
  }
}

TEST_CASE("a struct from a later header keeps its size and its new fields") {
  struct Grown {
    ck_tensor_info known;
    int64_t unknown;
  } grown{{}, 77};
  grown.known.struct_size = sizeof grown;
  REQUIRE(ck_plan_get_tensor(make_plan().handle(), CK_FMHA_LSE, &grown.known) == CK_OK);
  CHECK(grown.known.struct_size == sizeof grown);
  CHECK(grown.unknown == 77);
  // The plan is gone by now, and its strings are not.
  CHECK(grown.known.name == std::string("LSE"));
}

TEST_CASE("launches and slots out of range") {
  const Plan plan = make_plan();
  CHECK_THROWS_WITH(plan.launch(-1), "there is no launch -1: the plan has " +
                                         std::to_string(plan.info().launch_count) + ", counted from 0");
  CHECK_THROWS_AS(plan.launch(plan.info().launch_count), ckplan::Error);
  CHECK_THROWS_AS(plan.tensor(plan.info().tensor_slots), ckplan::Error);
  CHECK_THROWS_AS(plan.scalar(plan.info().scalar_slots), ckplan::Error);
}

TEST_CASE("a plan's JSON agrees with its structs") {
  const Plan plan = make_plan("dtype=bf16 mask=top_left K.strides=0,-16,8,1", "fmha_bwd", "hip:gfx942");
  const ck_plan_info info = plan.info();
  const Json json = Json::parse(plan.json());
  CHECK(json["op"] == "fmha_bwd");
  CHECK(json["device"] == "hip:gfx942");
  CHECK(json["kernel"] == info.kernel);
  CHECK(json["required_tensors"] == info.required_tensors);
  CHECK(json["required_scalars"] == info.required_scalars);
  CHECK(json["workspace_bytes"] == info.workspace_bytes);
  CHECK(json["grid"] == Json(plan.launch(0).grid));
  CHECK(json["block_size"] == plan.launch(0).block_size);
  for (int32_t index = 0; index < info.launch_count; ++index)
    CHECK(json["launches"][index]["kernel"] == plan.launch(index).kernel);
  for (int32_t slot = 0; slot < info.tensor_slots; ++slot)
    CHECK(json["tensors"][slot]["name"] == plan.tensor(slot).name);
  for (int32_t slot = 0; slot < info.scalar_slots; ++slot)
    CHECK(json["scalars"][slot]["name"] == plan.scalar(slot).name);
  CHECK(json["tensors"][CK_FMHA_K] ==
        R"({"slot": 1, "name": "K", "use": "required", "direction": "in", "dtype": "bf16",
                                          "shape": [2, 70, 2, 8], "strides": [0, -16, 8, 1]})"_json);
  CHECK(json["scalars"][CK_FMHA_WINDOW_SIZE_LEFT]["value"] == -1);
}

TEST_CASE("a plan's JSON says why each other kernel was passed over") {
  const Plan plan = make_plan("dtype=bf16", "fmha_fwd", "hip:gfx942");
  const Json candidates = Json::parse(plan.json())["candidates"];
  REQUIRE(candidates.size() > 1);
  for (const Json& candidate : candidates) {
    CHECK(candidate["chosen"] == (candidate["kernel"] == plan.info().kernel));
    CHECK_FALSE(candidate["reason"].get<std::string>().empty());
  }
}

TEST_CASE("the op schemas") {
  const Json ops = ask(ck_ops_json);
  for (const char* name :
       {"fmha_fwd", "fmha_bwd", "fmha_bwd_ograd_dot_o", "fmha_bwd_dqdkdv", "fmha_bwd_convert_dq"}) {
    const Json& attributes = named(ops, name)["attributes"];
    CHECK(named(attributes, "batch")["required"] == true);
    CHECK(named(attributes, "hdim_q")["max"] == 256);
    CHECK(named(attributes, "mask")["default"] == "none");
    CHECK(named(attributes, "alignment")["default"] == 16);
    CHECK(named(attributes, "Q.strides")["kind"] == "list");
    for (const Json& attribute : attributes) CHECK_FALSE(attribute["help"].get<std::string>().empty());
  }
}

TEST_CASE("no two kernels share a name or an identifier, and either forces its kernel") {
  const Json kernels = ask(ck_kernels_json);
  std::set<std::string> names;
  for (const Json& kernel : kernels)
    names.insert({kernel["name"].get<std::string>(), kernel["identifier"].get<std::string>()});
  CHECK(names.size() == 2 * kernels.size());

  const std::string name = make_plan().info().kernel;
  CHECK(make_plan("kernel=" + named(kernels, name)["identifier"].get<std::string>()).info().kernel == name);
}

TEST_CASE("the list of devices holds the CPU, what auto picks, and the targets") {
  const Json json = ask(ck_devices_json);
  CHECK(named(json["devices"], "cpu")["compute_units"] >= 1);
  CHECK(named(json["devices"], json["auto"])["memory_bytes"] > 0);
  CHECK(make_plan("dtype=bf16", "fmha_fwd", "auto").info().device == json["auto"]);
  CHECK(named(json["targets"], "hip:gfx942")["compute_units"] == 304);
  for (const Json& missing : json["unavailable"]) {
    const std::string device = missing["backend"].get<std::string>() + ":0";
    CHECK_THAT(try_plan("", "fmha_fwd", device.c_str()),
               is_refusal(CK_ERROR_NO_DEVICE, {device, missing["reason"].get<std::string>()}));
  }
}

}  // namespace
}  // namespace ck::test

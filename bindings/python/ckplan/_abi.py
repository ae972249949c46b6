"""The part of ckplan.h that this package calls, declared for ctypes."""

from ctypes import (
    POINTER,
    Structure,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)

CK_ABI_VERSION = 1

CK_KIND_INTEGER = 0
CK_KIND_REAL = 1
CK_KIND_WORD = 2
CK_KIND_LIST = 3

ck_status = c_int
ck_plan = c_uint64


class ck_attribute(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("kind", c_int32),
        ("integer", c_int64),
        ("real", c_double),
        ("word", c_char_p),
        ("list", POINTER(c_int64)),
        ("list_length", c_size_t),
    )


class ck_plan_info(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("op", c_char_p),
        ("device", c_char_p),
        ("kernel", c_char_p),
        ("launch_count", c_int32),
        ("tensor_slots", c_int32),
        ("scalar_slots", c_int32),
        ("required_tensors", c_int32),
        ("required_scalars", c_int32),
        ("workspace_bytes", c_size_t),
        ("flops", c_double),
        ("bytes", c_double),
    )


class ck_scalar(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("slot", c_int32),
        ("kind", c_int32),
        ("integer", c_int64),
        ("real", c_double),
    )


class ck_arguments(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("tensors", POINTER(c_void_p)),
        ("tensor_count", c_size_t),
        ("scalars", POINTER(ck_scalar)),
        ("scalar_count", c_size_t),
        ("workspace", c_void_p),
        ("workspace_bytes", c_size_t),
    )


class ck_tune_options(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("seconds", c_double),
        ("is_dry_run", c_int32),
        ("progress", c_void_p),
        ("context", c_void_p),
    )


# Each function's result, then its parameters.
FUNCTIONS: dict[str, tuple[type, ...]] = {
    "ck_version": (c_char_p,),
    "ck_abi_version": (c_uint32,),
    "ck_status_name": (c_char_p, ck_status),
    "ck_last_error": (c_char_p,),
    "ck_devices_json": (ck_status, POINTER(c_char_p)),
    "ck_ops_json": (ck_status, POINTER(c_char_p)),
    "ck_kernels_json": (ck_status, POINTER(c_char_p)),
    "ck_plan_create": (ck_status, c_char_p, c_char_p, POINTER(ck_attribute), c_size_t, POINTER(ck_plan)),
    "ck_plan_clone": (ck_status, ck_plan, POINTER(ck_plan)),
    "ck_plan_destroy": (ck_status, ck_plan),
    "ck_plan_get_info": (ck_status, ck_plan, POINTER(ck_plan_info)),
    "ck_plan_json": (ck_status, ck_plan, POINTER(c_char_p)),
    "ck_plan_set_tensor": (ck_status, ck_plan, c_int32, c_void_p),
    "ck_plan_set_scalar_int": (ck_status, ck_plan, c_int32, c_int64),
    "ck_plan_set_scalar_real": (ck_status, ck_plan, c_int32, c_double),
    "ck_plan_set_workspace": (ck_status, ck_plan, c_void_p, c_size_t),
    "ck_plan_execute": (ck_status, ck_plan, c_void_p),
    "ck_plan_execute_with": (ck_status, ck_plan, POINTER(ck_arguments), c_void_p),
    "ck_plan_tune": (ck_status, ck_plan, POINTER(ck_tune_options), c_void_p, POINTER(c_char_p)),
    "ck_synchronize": (ck_status, c_char_p, c_void_p),
}

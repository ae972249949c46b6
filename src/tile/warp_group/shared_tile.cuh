// Tiles of 16-bit elements in shared memory, and the ways in and out of them. A tile is a row of panels,
// each 64 columns wide, in which the 16-byte chunks of row r are permuted by XOR with r % 8.
#pragma once

#include "tile/arch/sm90_copy.cuh"
#include "tile/warp_group/register_tile.cuh"

namespace ck::tile {

inline constexpr int panel_columns = panel_row_bytes / 2;

// A part of a tile that starts at a multiple of 8 rows and at a panel's first column.
template <class ElementType, int Rows, int Columns, int PanelBytes = Rows * panel_row_bytes>
struct SharedView {
  using Element = ElementType;
  static constexpr int panels = Columns / panel_columns;
  uint32_t address;

  // The `index`th run of `Count` rows.
  template <int Count>
  [[nodiscard]] CK_DEVICE SharedView<Element, Count, Columns, PanelBytes> rows(int index) const {
    return {address + (index * Count * panel_row_bytes)};
  }

  [[nodiscard]] CK_DEVICE SharedView<Element, Rows, panel_columns, PanelBytes> panel(int index) const {
    return {address + (index * PanelBytes)};
  }

  // What this lane names when a warp moves the `index`th 16 x 16 block of the first 16 rows.
  [[nodiscard]] CK_DEVICE uint32_t fragment_address(int index) const {
    const int row = lane_index() % 16;
    const uint32_t first = address + (row * panel_row_bytes) + (((lane_index() / 16) ^ (row % 8)) * 16);
    return (first ^ (index % 4 * 32)) + (index / 4 * PanelBytes);
  }
};

template <class Element, int Rows, int Columns>
struct alignas(1024) SharedTile {
  Element elements[Rows * Columns];

  [[nodiscard]] CK_DEVICE SharedView<Element, Rows, Columns> view() const { return {shared_address(this)}; }
};

// One thread starts the load. `arrival` counts its bytes.
template <class Element, int Rows, int Columns>
CK_DEVICE void load_async(SharedTile<Element, Rows, Columns>& to, const TensorMap& map, BoxOrigin at,
                          PhaseBarrier& arrival) {
  static_for<Columns / panel_columns>([&](int panel) {
    load_box(to.view().panel(panel).address, map, {panel * panel_columns, at.row, at.head, at.batch},
             arrival);
  });
}

// A warp's rows, to and from its registers.
template <class Element, int Columns, int PanelBytes>
CK_DEVICE Operand<Element, Columns> load(SharedView<Element, rows_per_warp, Columns, PanelBytes> from) {
  Operand<Element, Columns> values;
  static_for<Columns / 16>(
      [&](int index) { load_fragment(values.fragment(index), from.fragment_address(index)); });
  return values;
}

template <class Element, int Columns, int PanelBytes>
CK_DEVICE void store(SharedView<Element, rows_per_warp, Columns, PanelBytes> to,
                     const Operand<Element, Columns>& values) {
  static_for<Columns / 16>(
      [&](int index) { store_fragment(to.fragment_address(index), values.fragment(index)); });
}

// Returns once the copy engine has read all that this warp has sent, so its staging memory is free.
CK_DEVICE void reclaim_staging() {
  await_store_reads();
  sync_warp();
}

// Lets one lane call `start_stores` on what the warp has just written to shared memory.
template <class Function>
CK_DEVICE void send_staged(Function start_stores) {
  fence_async_readers();
  sync_warp();
  if (elect_one()) {
    start_stores();
    commit_stores();
  }
}

// Writes a warp's rows to global memory, by way of reclaimed staging memory.
template <class Element, int Columns, int PanelBytes>
CK_DEVICE void store_async(const TensorMap& map, BoxOrigin at, const Accumulator<Columns>& values,
                           SharedView<Element, rows_per_warp, Columns, PanelBytes> staging) {
  store(staging, round_to<Element>(values));
  send_staged([&] {
    static_for<Columns / panel_columns>([&](int panel) {
      store_box(map, {panel * panel_columns, at.row, at.head, at.batch}, staging.panel(panel).address);
    });
  });
}

}  // namespace ck::tile

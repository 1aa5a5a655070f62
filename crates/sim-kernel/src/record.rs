//! What the kernel reports about each simulated card. The figures are those of real cards, from the
//! dumps in Mesa's `amdgpu_devices.c`.

use scoria_hw::chip::Card;
use scoria_uapi::amdgpu;

const MIB: u64 = 1 << 20;

/// The lowest GPU address that user space may map, and the size of the reserved range at the top.
pub(crate) const RESERVED_ADDRESSES: u64 = 2 * MIB;
/// Addresses from here up to the high half are not canonical.
pub(crate) const LOW_HALF_END: u64 = 1 << 47;
pub(crate) const HIGH_HALF_START: u64 = LOW_HALF_END.wrapping_neg();
pub(crate) const COMPUTE_RINGS: u32 = 4;

#[derive(Debug)]
pub struct Record {
    pub card: Card,
    pub device_id: u16,
    pub pci_revision: u8,
    family: u32,
    chip_revision: u32,
    external_revision: u32,
    /// The least and the most, in kHz.
    engine_clock: (u64, u64),
    memory_clock: (u64, u64),
    /// The working compute units, by shader engine and array.
    compute_units: [[u32; 4]; 4],
    infinity_cache: u64,
    vram_type: u32,
    /// Generation and lanes.
    pcie: (u32, u32),
    pub(crate) ip_version: u32,
    pub(crate) firmware: Firmware,
    pub(crate) vram: u64,
    pub(crate) visible_vram: u64,
    pub(crate) gtt: u64,
}

/// Versions of the command processor's microcode.
#[derive(Debug)]
pub(crate) struct Firmware {
    pub me: u32,
    pub pfp: u32,
    pub mec: u32,
    pub features: u32,
}

impl Record {
    pub const NAVI21: Record = Record {
        card: Card::NAVI21,
        device_id: 0x73bf,
        pci_revision: 0xc3,
        family: amdgpu::FAMILY_NV,
        chip_revision: 1,
        external_revision: 0x29,
        engine_clock: (500_000, 2_475_000),
        memory_clock: (96_000, 1_000_000),
        compute_units: [[0x3ff, 0x3ff, 0, 0], [0; 4], [0x3ff, 0x3ff, 0, 0], [0x3ff, 0x3ff, 0, 0]],
        infinity_cache: 128 * MIB,
        vram_type: amdgpu::VRAM_TYPE_GDDR6,
        pcie: (3, 16),
        ip_version: 0xa_0300,
        firmware: Firmware { me: 64, pfp: 95, mec: 104, features: 42 },
        vram: 16_368 * MIB,
        visible_vram: 256 * MIB,
        gtt: 15_971 * MIB,
    };

    pub const VANGOGH: Record = Record {
        card: Card::VANGOGH,
        device_id: 0x163f,
        pci_revision: 0xae,
        family: amdgpu::FAMILY_VGH,
        chip_revision: 0,
        external_revision: 1,
        engine_clock: (0, 0),
        memory_clock: (0, 0),
        compute_units: [[0xff, 0, 0, 0], [0; 4], [0; 4], [0; 4]],
        infinity_cache: 0,
        vram_type: amdgpu::VRAM_TYPE_DDR5,
        pcie: (0, 0),
        ip_version: 0,
        firmware: Firmware { me: 64, pfp: 95, mec: 98, features: 41 },
        vram: 1024 * MIB,
        visible_vram: 1024 * MIB,
        gtt: 8128 * MIB,
    };

    pub(crate) fn device_info(&self) -> amdgpu::InfoDevice {
        let topology = self.card.topology;
        let [first_array, second_array, ..] = self.compute_units[0];
        amdgpu::InfoDevice {
            device_id: self.device_id.into(),
            chip_rev: self.chip_revision,
            external_rev: self.external_revision,
            pci_rev: self.pci_revision.into(),
            family: self.family,
            num_shader_engines: topology.shader_engines,
            num_shader_arrays_per_engine: topology.shader_arrays_per_engine,
            gpu_counter_freq: 100_000,
            min_engine_clock: self.engine_clock.0,
            max_engine_clock: self.engine_clock.1,
            min_memory_clock: self.memory_clock.0,
            max_memory_clock: self.memory_clock.1,
            cu_active_number: topology.compute_units,
            cu_ao_mask: first_array | second_array << 8,
            cu_bitmap: self.compute_units,
            cu_ao_bitmap: self.compute_units,
            num_cu_per_sh: first_array.count_ones(),
            enabled_rb_pipes_mask: topology.render_backend_mask,
            num_rb_pipes: topology.render_backends,
            num_hw_gfx_contexts: 8,
            pcie_gen: self.pcie.0,
            pcie_num_lanes: self.pcie.1,
            ids_flags: if self.card.chip.is_integrated() { amdgpu::IDS_FLAGS_FUSION } else { 0 },
            virtual_address_offset: RESERVED_ADDRESSES,
            virtual_address_max: LOW_HALF_END,
            high_va_offset: HIGH_HALF_START,
            high_va_max: RESERVED_ADDRESSES.wrapping_neg(),
            virtual_address_alignment: 4096,
            pte_fragment_size: 2 << 20,
            gart_page_size: 4096,
            ce_ram_size: 65536,
            vram_type: self.vram_type,
            vram_bit_width: 256,
            gc_double_offchip_lds_buf: 1,
            wave_front_size: 32,
            num_shader_visible_vgprs: 1024,
            num_tcc_blocks: self.card.topology.l2_channels,
            gs_vgt_table_depth: 32,
            gs_prim_buffer_depth: 1792,
            max_gs_waves_per_vgt: 32,
            mall_size: self.infinity_cache,
            ..Default::default()
        }
    }
}

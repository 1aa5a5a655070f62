//! Colour spaces and HDR metadata, through `wp_color_manager_v1`.

use ash::prelude::VkResult;
use ash::vk::{self, ColorSpaceKHR as Space};
use wayland_client::{Connection, Dispatch, WEnum, delegate_noop};
use wayland_protocols::wp::color_management::v1::client::wp_color_management_surface_v1::WpColorManagementSurfaceV1 as ColorSurface;
use wayland_protocols::wp::color_management::v1::client::wp_color_manager_v1::{
    self as manager, Feature, Primaries, RenderIntent, TransferFunction as Curve,
    WpColorManagerV1 as Manager,
};
use wayland_protocols::wp::color_management::v1::client::wp_image_description_creator_params_v1::WpImageDescriptionCreatorParamsV1 as Creator;
use wayland_protocols::wp::color_management::v1::client::wp_image_description_v1::{
    self as description, WpImageDescriptionV1 as Description,
};

use super::inbox::{Handle, Inbox, Link};
use crate::presenter::lost;

/// A surface with no description is taken as sRGB, or is described by the application itself.
const UNDESCRIBED: [Space; 2] = [Space::SRGB_NONLINEAR, Space::PASS_THROUGH_EXT];

const DESCRIBED: &[(Space, Primaries, Curve)] = &[
    (Space::DISPLAY_P3_NONLINEAR_EXT, Primaries::DisplayP3, Curve::Srgb),
    (Space::DISPLAY_P3_LINEAR_EXT, Primaries::DisplayP3, Curve::ExtLinear),
    (Space::EXTENDED_SRGB_LINEAR_EXT, Primaries::Srgb, Curve::ExtLinear),
    (Space::BT709_LINEAR_EXT, Primaries::Srgb, Curve::ExtLinear),
    (Space::BT709_NONLINEAR_EXT, Primaries::Srgb, Curve::Bt1886),
    (Space::BT2020_LINEAR_EXT, Primaries::Bt2020, Curve::ExtLinear),
    (Space::HDR10_ST2084_EXT, Primaries::Bt2020, Curve::St2084Pq),
    (Space::HDR10_HLG_EXT, Primaries::Bt2020, Curve::Hlg),
    (Space::ADOBERGB_LINEAR_EXT, Primaries::AdobeRgb, Curve::ExtLinear),
];

const HDR: [Space; 3] =
    [Space::EXTENDED_SRGB_LINEAR_EXT, Space::HDR10_ST2084_EXT, Space::HDR10_HLG_EXT];

/// The protocol's units in a candela for the least luminance, and in 1 for a chromaticity.
const DARK_SCALE: f32 = 1e4;
const CHROMATICITY_SCALE: f32 = 1e6;

#[derive(Default)]
pub(super) struct Colors {
    pub manager: Option<Manager>,
    features: Vec<Feature>,
    primaries: Vec<Primaries>,
    curves: Vec<Curve>,
    /// Whether the compositor takes the latest description, once it has said.
    verdict: Option<bool>,
    /// A `wl_surface` may have only one, whoever made it.
    surface: Option<ColorSurface>,
}

impl Colors {
    pub fn spaces(&self) -> impl Iterator<Item = Space> {
        let is_known = |&&(space, primaries, curve): &&(Space, Primaries, Curve)| {
            let has = |feature| self.features.contains(&feature);
            has(Feature::Parametric)
                && self.primaries.contains(&primaries)
                && self.curves.contains(&curve)
                && (space != Space::EXTENDED_SRGB_LINEAR_EXT || has(Feature::ExtendedTargetVolume))
        };
        UNDESCRIBED.into_iter().chain(DESCRIBED.iter().filter(is_known).map(|row| row.0))
    }

    /// Leaves the surface to the next swapchain.
    pub fn release(&mut self) {
        self.surface.take().inspect(|surface| surface.destroy());
        self.manager.take().inspect(|manager| manager.destroy());
    }
}

/// Says what the protocol takes of `metadata`. In Vulkan a zero is an unknown value, and values that
/// contradict each other are harmless, but here they would end the connection.
fn add_metadata(
    creator: &Creator,
    metadata: &vk::HdrMetadataEXT<'_>,
    curve: Curve,
    has_mastering: bool,
) {
    let (least, most) = (
        (metadata.min_luminance * DARK_SCALE).round() as u32,
        metadata.max_luminance.round() as u32,
    );
    let is_above = |level: u32, least: u32| u64::from(level) * DARK_SCALE as u64 > least.into();
    // With no range of its own, a description has that of its curve.
    let mut range = match curve {
        Curve::St2084Pq => (50, 10_000),
        Curve::Hlg => (50, 1000),
        _ => (2000, 80),
    };
    if has_mastering && is_above(most, least) {
        creator.set_mastering_luminance(least, most);
        range = (least, most);
    }
    let points = [
        metadata.display_primary_red,
        metadata.display_primary_green,
        metadata.display_primary_blue,
        metadata.white_point,
    ];
    let scaled = points.map(|it| [it.x, it.y].map(|it| (it * CHROMATICITY_SCALE).round() as i32));
    if has_mastering && !scaled.contains(&[0, 0]) {
        let [[rx, ry], [gx, gy], [bx, by], [wx, wy]] = scaled;
        creator.set_mastering_display_primaries(rx, ry, gx, gy, bx, by, wx, wy);
    }
    let within = |level: f32, most| {
        Some(level.round() as u32).filter(|&it| is_above(it, range.0) && it <= most)
    };
    let peak = within(metadata.max_content_light_level, range.1);
    peak.inspect(|&level| creator.set_max_cll(level));
    within(metadata.max_frame_average_light_level, peak.unwrap_or(range.1))
        .inspect(|&level| creator.set_max_fall(level));
}

impl Link {
    /// Tells the compositor what the colours of the next frames mean.
    pub fn describe_colors(
        &mut self,
        space: Space,
        metadata: Option<&vk::HdrMetadataEXT<'_>>,
    ) -> VkResult<()> {
        let (Some(&(_, primaries, curve)), Some(manager)) =
            (DESCRIBED.iter().find(|row| row.0 == space), self.inbox.colors.manager.clone())
        else {
            return Ok(());
        };
        let (metadata, handle) = (metadata.filter(|_| HDR.contains(&space)), self.queue.handle());
        let creator = manager.create_parametric_creator(&handle, ());
        creator.set_primaries_named(primaries);
        creator.set_tf_named(curve);
        let has_mastering =
            self.inbox.colors.features.contains(&Feature::SetMasteringDisplayPrimaries);
        metadata.inspect(|metadata| add_metadata(&creator, metadata, curve, has_mastering));
        let description = creator.create(&handle, ());
        let is_taken = loop {
            match self.inbox.colors.verdict.take() {
                Some(verdict) => break verdict,
                None => self.queue.blocking_dispatch(&mut self.inbox).map_err(lost)?,
            };
        };
        if is_taken {
            let new = || manager.get_surface(&self.surface, &handle, ());
            self.inbox
                .colors
                .surface
                .get_or_insert_with(new)
                .set_image_description(&description, RenderIntent::Perceptual);
        }
        description.destroy();
        match (is_taken, metadata) {
            (true, _) => Ok(()),
            // Metadata is only advice.
            (false, Some(_)) => self.describe_colors(space, None),
            (false, None) => Err(lost("the compositor refuses a colour space that it has offered")),
        }
    }
}

delegate_noop!(Inbox: Creator);
delegate_noop!(Inbox: ColorSurface);

impl Dispatch<Manager, ()> for Inbox {
    fn event(
        inbox: &mut Inbox,
        _: &Manager,
        it: manager::Event,
        _: &(),
        _: &Connection,
        _: &Handle,
    ) {
        let colors = &mut inbox.colors;
        match it {
            manager::Event::SupportedFeature { feature: WEnum::Value(it) } => {
                colors.features.push(it)
            }
            manager::Event::SupportedPrimariesNamed { primaries: WEnum::Value(it) } => {
                colors.primaries.push(it)
            }
            manager::Event::SupportedTfNamed { tf: WEnum::Value(it) } => colors.curves.push(it),
            _ => {}
        }
    }
}

impl Dispatch<Description, ()> for Inbox {
    fn event(
        inbox: &mut Inbox,
        _: &Description,
        it: description::Event,
        _: &(),
        _: &Connection,
        _: &Handle,
    ) {
        inbox.colors.verdict = Some(!matches!(it, description::Event::Failed { .. }));
    }
}

//! The operations that take no sampler: loads, stores, the addresses of atomics, and sizes.

use scoria_sim_mem::{Fault, Port};

use crate::codec::stored_components;
use crate::fetch::{Columns, Fetcher, Rows, addresses, columns, for_each_compressed, rows};
use crate::image::Image;
use crate::instruction::Request;
use crate::lanes::{Lanes, MAX_LANES, Texels, each, lanes_in, mask_of};

/// Calls `visit` for each level that some lane names, with the lanes that are inside the image.
fn for_each_level(
    image: &Image,
    request: &Request,
    mut visit: impl FnMut(&Columns, &Rows, u64) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let operands = request.instruction.operands();
    let [x, y, z] = operands.coordinates;
    let (x, y, z) = (request.integers(x), request.integers(y), request.integers(z));
    let levels = request.integers(operands.level);
    let samples = (image.samples > 1).then(|| request.integers(operands.sample));
    let mut waiting = request.exec;
    if let Some(samples) = &samples {
        waiting &= mask_of(|lane| samples[lane] < image.samples);
    }
    while let Some(first) = lanes_in(waiting).next() {
        let lanes = waiting & equal(&levels, levels[first]);
        waiting &= !lanes;
        let Some(level) = image.levels.get(levels[first] as usize) else { continue };
        if levels[first] < image.min_lod as u32 {
            continue;
        }
        let inside = lanes & inside([&x, &y, &z], level.extent);
        visit(&columns(image, level, &x), &rows(image, level, &y, &z, samples.as_ref()), inside)?;
    }
    Ok(())
}

vectorised! {
    fn equal(values: &Lanes, wanted: u32) -> u64 {
        mask_of(|lane| values[lane] == wanted)
    }

    fn inside(position: [&Lanes; 3], extent: [u32; 3]) -> u64 {
        let ([x, y, z], [width, height, depth]) = (position, extent);
        mask_of(|lane| (x[lane] < width) & (y[lane] < height) & (z[lane] < depth))
    }
}

/// A texel outside the image is zero in every channel.
pub(crate) fn load(
    fetcher: &mut Fetcher,
    request: &Request,
    texels: &mut Texels,
) -> Result<(), Fault> {
    texels.as_flattened_mut().fill(0);
    for_each_level(fetcher.image, request, |columns, rows, mask| {
        if mask == request.exec {
            return fetcher.fetch(columns, rows, mask, texels);
        }
        let mut some = [[0; MAX_LANES]; 4];
        fetcher.fetch(columns, rows, mask, &mut some)?;
        for (channel, values) in texels.iter_mut().zip(&some) {
            lanes_in(mask).for_each(|lane| channel[lane] = values[lane]);
        }
        Ok(())
    })
}

/// A store outside the image is dropped. That one to sRGB applies the curve is inferred: RADV makes
/// such stores in `dEQP-VK.pipeline.*.sampler.border_swizzle.*_srgb.*_compute`.
pub(crate) fn store(
    image: &Image,
    port: &mut Port,
    request: &Request,
    components: &Texels,
) -> Result<(), Fault> {
    if image.info.block() != [1, 1] {
        return Err(Fault::unmodelled(format!("a store to an image in {:?}", image.format)));
    }
    let texels = stored_components(image.selects)
        .map(|index| index.map_or(&[0; MAX_LANES][..], |index| &components[index][..]));
    let bytes = image.codec.bytes();
    let mut words: Texels = [[0; MAX_LANES]; 4];
    for (index, word) in words.iter_mut().enumerate().take(bytes.div_ceil(4)) {
        image.codec.encode_word(texels, index, word);
    }
    for_each_level(image, request, |columns, rows, mask| {
        expand(image, port, columns, rows, mask)?;
        let addresses = addresses(image, columns, rows);
        lanes_in(mask).try_for_each(|lane| {
            let address = addresses[lane];
            if port.is_watching() {
                let element = words.each_ref().map(|word| word[lane]);
                port.note_changes(address, &bytemuck::bytes_of(&element)[..bytes]);
            }
            match bytes {
                1 => port.store(address, words[0][lane] as u8),
                2 => port.store(address, words[0][lane] as u16),
                4 => port.store(address, words[0][lane]),
                _ => port.write(
                    address,
                    &bytemuck::bytes_of(&words.each_ref().map(|w| w[lane]))[..bytes],
                ),
            }
        })
    })
}

/// Makes plain the tiles that are about to be written, which other threads may be writing too.
fn expand(
    image: &Image,
    port: &mut Port,
    columns: &Columns,
    rows: &Rows,
    mask: u64,
) -> Result<(), Fault> {
    for_each_compressed(image, columns, rows, mask, |_, compressed, at| {
        if compressed.cleared(port, at)?.is_none() {
            return Ok(());
        }
        port.exclusively(|port| compressed.expand(port, at))
    })
}

/// Gives the lanes that are inside the image.
pub(crate) fn atomic_addresses(
    image: &Image,
    port: &mut Port,
    request: &Request,
    found: &mut Lanes<u64>,
) -> Result<u64, Fault> {
    let mut inside = 0;
    for_each_level(image, request, |columns, rows, mask| {
        expand(image, port, columns, rows, mask)?;
        let addresses = addresses(image, columns, rows);
        lanes_in(mask).for_each(|lane| found[lane] = addresses[lane]);
        inside |= mask;
        Ok(())
    })?;
    Ok(inside)
}

/// The width, height and depth or layers of a level, and the number of levels.
pub(crate) fn sizes(image: &Image, request: &Request) -> Texels {
    let levels = request.integers(request.instruction.operands().level);
    let size = |axis: usize| {
        each(|lane| image.levels.get(levels[lane] as usize).map_or(0, |level| level.extent[axis]))
    };
    let second = if image.axes() == 1 { 2 } else { 1 };
    [size(0), size(second), size(2), [image.levels.len() as u32; MAX_LANES]]
}

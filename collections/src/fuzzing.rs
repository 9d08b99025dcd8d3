//! What the fuzz target and the property tests share. Checksums stop random damage before it reaches a decoder, so
//! these damage a collection from within.

use crate::error::Result;
use crate::format::frames::{FrameWriter, Kind, Source};
use crate::format::{HEADER_SIZE, MAGIC};
use crate::{Collection, CopyError, Coverage, Fate, PoolCopy, Writer, names};

/// A few contexts of the project's own IL, in format version 1.
pub const SAMPLE: &[u8] = include_bytes!("../tests/version-1.jrc");

/// The sample with each four bytes of `edits` applied to its uncompressed frames: a frame, an offset and a new byte.
pub fn sample_with_edits(edits: &[u8]) -> Vec<u8> {
    let source = Source::Memory(SAMPLE.into());
    let mut frames = Vec::new();
    let mut offset = HEADER_SIZE as u64;
    while let Ok(Some(header)) = source.frame_header(offset) {
        frames.extend(source.unpack(offset, header.kind, |bytes| Some((header.kind, bytes))));
        offset += header.frame_size();
    }
    for &[frame, low, high, byte] in edits.as_chunks().0 {
        let frame = usize::from(frame) % frames.len();
        let (_, bytes) = &mut frames[frame];
        let offset = usize::from(u16::from_le_bytes([low, high])) % bytes.len();
        bytes[offset] = byte;
    }
    seal(&frames).expect("writing to memory succeeds")
}

/// Edits move frames, so the directory is found only if it is right. Otherwise the frames are walked.
fn seal(frames: &[(Kind, Vec<u8>)]) -> Result<Vec<u8>> {
    let mut writer = FrameWriter::new(Vec::new(), &SAMPLE[..HEADER_SIZE])?;
    let mut last = 0;
    for (kind, bytes) in frames {
        last = writer.write_encoded(*kind, bytes)?;
    }
    if SAMPLE.ends_with(&[last.to_le_bytes(), MAGIC].concat()) {
        writer.out.extend([last.to_le_bytes(), MAGIC].concat());
    }
    Ok(writer.out)
}

/// Does all that `jit-replay` does with a file outside its workers, and returns the number of contexts.
pub fn read_everything(file: Vec<u8>) -> Result<usize> {
    let collection = Collection::from_bytes(file)?;
    let mut reader = collection.reader();
    for number in 0..collection.len() {
        let context = reader.context(number)?;
        context.inspect(|info, method| (names::method(info, method.method), info.get_osr_info().0));
        let symbols = context.symbols();
        symbols.iter().for_each(|(address, _)| _ = symbols.name(address));
    }
    let fate = |number, _: &_, _: &_| if number == 0 { Fate::Dropped } else { Fate::Kept };
    let copied = collection.copy_to(&mut Writer::new(std::io::sink())?, PoolCopy::Surveyed, Coverage::Assemblies, fate);
    copied.map_err(|(CopyError::Reading(error) | CopyError::Writing(error))| error)?;
    collection.check().map(|()| collection.len())
}

//! The few fields of a page's header that say where it ends and how many rows it has.
//!
//! The `parquet` crate keeps its own parser private, and allocates what a header asks for.

use std::io::{self, Read};

const MAX_NESTING: usize = 8;

/// Sizes are as stored, and may be nonsense.
#[derive(Debug, Default)]
pub(super) struct PageHeader {
    pub(super) is_dictionary: bool,
    pub(super) uncompressed_len: i64,
    pub(super) stored_len: i64,
    pub(super) crc: Option<u32>,
    pub(super) values: i64,
}

impl PageHeader {
    pub(super) fn read(input: &mut impl Read) -> io::Result<PageHeader> {
        let mut header = PageHeader::default();
        walk_struct(input, &mut Vec::new(), &mut |path, number| match path {
            [1] => header.is_dictionary = number == 2,
            [2] => header.uncompressed_len = number,
            [3] => header.stored_len = number,
            [4] => header.crc = Some(number as u32),
            // Within the header of a data page, a dictionary, or a data page of version 2.
            [5 | 7 | 8, 1] => header.values = number,
            _ => {}
        })?;
        Ok(header)
    }
}

/// Reads a struct in Thrift's compact protocol, and shows each integer with its path of field ids.
fn walk_struct(
    input: &mut impl Read,
    path: &mut Vec<i64>,
    visit: &mut impl FnMut(&[i64], i64),
) -> io::Result<()> {
    let mut id = 0i64;
    loop {
        let field = byte(input)?;
        id = match field >> 4 {
            _ if field == 0 => return Ok(()),
            0 => integer(input)?,
            step => id.wrapping_add(step.into()),
        };
        path.push(id);
        match field & 15 {
            1 | 2 => {}
            4..=6 => visit(path, integer(input)?),
            8 => {
                let len = varint(input)?;
                io::copy(&mut input.take(len), &mut io::sink())?;
            }
            12 if path.len() < MAX_NESTING => walk_struct(input, path, visit)?,
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
        path.pop();
    }
}

fn integer(input: &mut impl Read) -> io::Result<i64> {
    varint(input).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

fn varint(input: &mut impl Read) -> io::Result<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let next = byte(input)?;
        number |= u64::from(next & 0x7f) << shift;
        if next < 0x80 {
            return Ok(number);
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

fn byte(input: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    input.read_exact(&mut byte).map(|()| byte[0])
}

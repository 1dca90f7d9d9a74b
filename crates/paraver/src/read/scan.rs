//! The fast parser, for lines of nothing but digits and colons. It leaves all others, and all
//! faults, to the plain one.
//!
//! Separators are found 64 bytes at a time, and each field is converted without a branch on its
//! length, which no predictor could guess.

use tracecvt_flow::Chunk;
use wide::u8x16;

use super::{lines::LineParser, records::push_record};

const BLOCK: usize = 64;
const PADDING: usize = Chunk::PADDING;
/// Lines with more fields go to the plain parser.
const MAX_FIELDS: usize = 1024;

/// Parses the lines of `padded[PADDING..PADDING + len]` that end in a newline. Returns their
/// number, and their length in all.
pub(super) fn scan(
    padded: &[u8],
    len: usize,
    offset: i64,
    parser: &mut LineParser<'_>,
) -> (u64, usize) {
    let unit_ns = parser.trace.unit_ns;
    let mut fields = [0u64; MAX_FIELDS];
    let (mut count, mut plain, mut lines) = (0, false, 0);
    let (mut line_start, mut field_start) = (0, 0);
    for base in (0..len).step_by(BLOCK) {
        // The block, with the 16 bytes before it in which its first field may begin.
        let window: &[u8; 16 + BLOCK] =
            padded[PADDING + base - 16..].first_chunk().expect("the text is padded");
        let (mut separators, colons) = classify(window);
        if len - base < BLOCK {
            separators &= (1 << (len - base)) - 1;
        }
        while separators != 0 {
            let at = separators.trailing_zeros() as usize % BLOCK;
            separators &= separators - 1;
            let (end, digits) = (base + at, base + at - field_start);
            let last_16 = window[at..].first_chunk().expect("the window ends after the block");
            fields[count % MAX_FIELDS] = if digits.wrapping_sub(1) < 16 {
                up_to_16_digits(last_16, digits)
            } else {
                let number = long_number(&padded[PADDING + field_start..PADDING + end], last_16);
                plain |= number.is_none();
                number.unwrap_or(0)
            };
            count += 1;
            field_start = end + 1;
            if colons >> at & 1 == 1 {
                continue;
            }
            if window[16 + at] != b'\n' {
                plain = true;
                continue;
            }
            let line_offset = offset + line_start as i64;
            let numbers = fields.get(..count).filter(|_| !plain);
            if numbers.is_none_or(|numbers| {
                push_record(numbers, line_offset, unit_ns, parser.batch).is_err()
            }) {
                parser.line(&padded[PADDING + line_start..PADDING + end], line_offset);
            }
            (count, plain, line_start) = (0, false, end + 1);
            lines += 1;
        }
    }
    (lines, line_start)
}

/// A bit for each byte of the block that is no digit, and one for each colon.
#[inline]
fn classify(window: &[u8; 16 + BLOCK]) -> (u64, u64) {
    let (mut digits, mut colons) = (0, 0);
    for (index, bytes) in window[16..].as_chunks::<16>().0.iter().enumerate() {
        let above_zero = u8x16::from(*bytes) - u8x16::splat(b'0');
        let is_digit = above_zero.min(u8x16::splat(9)).simd_eq(above_zero);
        digits |= u64::from(is_digit.to_bitmask()) << (16 * index);
        colons |=
            u64::from(above_zero.simd_eq(u8x16::splat(b':' - b'0')).to_bitmask()) << (16 * index);
    }
    (!digits, colons)
}

/// `DIGIT_MASKS[n..][..16]` keeps the values of the last `n` of 16 digits.
const DIGIT_MASKS: [u8; 32] = *b"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x0f\x0f\x0f\x0f\x0f\x0f\x0f\x0f\x0f\x0f\x0f\x0f\x0f\x0f\x0f\x0f";

/// The number in the last `digits` bytes.
#[inline]
fn up_to_16_digits(bytes: &[u8; 16], digits: usize) -> u64 {
    use wide::{bytemuck::cast, i16x8, i32x4, u16x8};
    let mask: &[u8; 16] = DIGIT_MASKS[digits..].first_chunk().expect("at most 16 digits");
    let ones: u16x8 = cast(u8x16::from(*bytes) & u8x16::from(*mask));
    let twos: i16x8 = cast((ones * u16x8::splat(10 << 8 | 1)) >> 8);
    let fours: i32x4 = twos.dot(i16x8::from([100, 1, 100, 1, 100, 1, 100, 1]));
    let fours = i16x8::from_i32x8_saturate(cast([fours, fours]));
    let [high, low, ..] =
        fours.dot(i16x8::from([10_000, 1, 10_000, 1, 10_000, 1, 10_000, 1])).to_array();
    u64::from(high as u32) * 100_000_000 + u64::from(low as u32)
}

/// A number of more than 16 digits, if it has 20 at most and fits.
#[inline(never)]
fn long_number(digits: &[u8], last_16: &[u8; 16]) -> Option<u64> {
    let leading =
        digits.get(..digits.len().checked_sub(16)?).filter(|leading| leading.len() <= 4)?;
    let leading = leading.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0'));
    leading.checked_mul(10u64.pow(16))?.checked_add(up_to_16_digits(last_16, 16))
}

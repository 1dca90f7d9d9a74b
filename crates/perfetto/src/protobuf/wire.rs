//! The protobuf wire format, written straight into a buffer.

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const DELIMITED: u64 = 2;

#[derive(Default)]
pub(super) struct Wire(pub Vec<u8>);

impl Wire {
    #[inline(always)]
    fn varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    #[inline(always)]
    pub(super) fn int(&mut self, field: u64, number: u64) {
        self.varint(field << 3 | VARINT);
        self.varint(number);
    }

    #[inline]
    pub(super) fn fixed64(&mut self, field: u64, bits: u64) {
        self.varint(field << 3 | FIXED64);
        self.0.extend_from_slice(&bits.to_le_bytes());
    }

    pub(super) fn bytes(&mut self, field: u64, bytes: &[u8]) {
        self.varint(field << 3 | DELIMITED);
        self.varint(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    /// A nested message. One byte is kept for its length, and the rest moves if that is too few.
    #[inline(always)]
    pub(super) fn message(&mut self, field: u64, fill: impl FnOnce(&mut Wire)) {
        self.varint(field << 3 | DELIMITED);
        let start = self.0.len();
        self.0.push(0);
        fill(self);
        match self.0.len() - start - 1 {
            length @ ..0x80 => self.0[start] = length as u8,
            length => self.widen_length(start, length),
        }
    }

    fn widen_length(&mut self, mut at: usize, mut length: usize) {
        while length >= 0x80 {
            self.0.insert(at, length as u8 | 0x80);
            (at, length) = (at + 1, length >> 7);
        }
        self.0[at] = length as u8;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_message_is_its_bytes_at_every_width_of_length() {
        for length in [0, 127, 128, 16383, 16384, 3_000_000] {
            let content = Vec::from_iter((0..length).map(|n| n as u8));
            let (mut nested, mut plain) = (Wire::default(), Wire::default());
            nested.message(60, |wire| wire.0.extend(&content));
            plain.bytes(60, &content);
            assert!(nested.0 == plain.0, "{length}");
        }
    }
}

//! Sets of integers written as `0-3,8`.

use std::{fmt, str::FromStr};

/// A set of integers, held as sorted, disjoint, inclusive ranges.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ranges(Vec<(i64, i64)>);

impl Ranges {
    /// Whether `number` is in the set.
    #[inline]
    pub fn contains(&self, number: i64) -> bool {
        self.overlaps(number, number)
    }

    /// Whether any number from `min` to `max` is in the set.
    #[inline]
    pub fn overlaps(&self, min: i64, max: i64) -> bool {
        let first_reaching = self.0.partition_point(|&(_, last)| last < min);
        self.0.get(first_reaching).is_some_and(|&(first, _)| first <= max)
    }

    /// The inclusive ranges, in order.
    pub fn iter(&self) -> impl Iterator<Item = (i64, i64)> {
        self.0.iter().copied()
    }

    /// The union of inclusive ranges.
    pub fn merged(mut ranges: Vec<(i64, i64)>) -> Self {
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Ranges(ranges)
    }
}

impl FromIterator<i64> for Ranges {
    fn from_iter<I: IntoIterator<Item = i64>>(numbers: I) -> Self {
        Ranges::merged(numbers.into_iter().map(|number| (number, number)).collect())
    }
}

impl FromStr for Ranges {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            match (first.trim().parse(), last.trim().parse()) {
                (Ok(first), Ok(last)) if first <= last => Ok((first, last)),
                _ => Err(format!(
                    "{} is neither a number nor a rising range such as 0-3",
                    crate::excerpt(item.as_bytes())
                )),
            }
        };
        list.split(',').map(range).collect::<Result<_, _>>().map(Ranges::merged)
    }
}

impl fmt::Display for Ranges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (first, last)) in self.0.iter().enumerate() {
            write!(f, "{}{first}", if index == 0 { "" } else { "," })?;
            if last > first {
                write!(f, "-{last}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merges_and_finds() {
        let ranges: Ranges = "8, 2-3,0-2".parse().unwrap();
        assert_eq!(ranges.to_string(), "0-3,8");
        assert_eq!((-1..10).filter(|&n| ranges.contains(n)).collect::<Vec<_>>(), [0, 1, 2, 3, 8]);
        assert!(ranges.overlaps(4, 8) && !ranges.overlaps(4, 7));
        assert!("3-1".parse::<Ranges>().is_err());
    }
}

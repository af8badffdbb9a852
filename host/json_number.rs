//! Which number literals keep their value when they are parsed and written again.

use serde_json::Number;

/// A literal this short that has no exponent is always within a double's precision.
const SHORT: usize = f64::DIGITS as usize;

/// What parsing does to a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fit {
    Exact,
    /// A decimal with digits that a double does not keep.
    Rounded,
    /// An integer outside `i64` and `u64`, or a decimal beyond the largest double.
    OutOfRange,
}

/// A literal that is not a JSON number counts as exact, because the parser refuses it with a better message.
pub fn fit(literal: &[u8]) -> Fit {
    if literal.len() <= SHORT && !literal.iter().any(|byte| matches!(byte, b'e' | b'E')) {
        return Fit::Exact;
    }
    let is_integer = !literal.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E'));
    match serde_json::from_slice::<Number>(literal) {
        Ok(number) if !number.is_f64() => Fit::Exact,
        Ok(_) if is_integer => Fit::OutOfRange,
        // The nearest double has the literal's magnitude, so equal digits mean an equal value.
        Ok(number) if significant_digits(number.to_string().as_bytes()).eq(significant_digits(literal)) => Fit::Exact,
        Ok(_) => Fit::Rounded,
        Err(_) if serde_json::from_slice::<serde::de::IgnoredAny>(literal).is_ok() => Fit::OutOfRange,
        Err(_) => Fit::Exact,
    }
}

/// The digits from the first to the last that is not zero, without the exponent.
fn significant_digits(literal: &[u8]) -> impl Iterator<Item = &u8> {
    let mantissa = literal.split(|byte| matches!(byte, b'e' | b'E')).next().unwrap_or_default();
    let is_significant = |byte: &u8| matches!(byte, b'1'..=b'9');
    let end = mantissa.iter().rposition(is_significant).map_or(0, |last| last + 1);
    mantissa[..end].iter().skip_while(move |byte| !is_significant(byte)).filter(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_exact_only_if_it_is_written_back_with_the_same_value() {
        for (expected, literals) in [
            (Fit::Exact, "0 -0 0.1 1E2 0e999 1e300 5e-324 18446744073709551615 -9223372036854775808"),
            (Fit::Exact, "0.30000000000000004 1.50000000000000000000 0.00000000000000000012 1200000000000000000000.0"),
            (Fit::Rounded, "0.10000000000000001 9007199254740993.0 18446744073709551617e0 1e-400 3e-324"),
            (Fit::OutOfRange, "18446744073709551616 -9223372036854775809 100000000000000000000 1e400"),
        ] {
            literals.split(' ').for_each(|literal| assert_eq!(fit(literal.as_bytes()), expected, "{literal}"));
        }
    }
}

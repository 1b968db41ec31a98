//! Fractions as rocprofv3 prints them.

/// C's `%.<digits>e`, whose exponent has a sign and at least two digits.
pub fn scientific(value: f64, digits: usize) -> String {
    let text = format!("{value:.digits$e}");
    match text.split_once('e').and_then(|(mantissa, exponent)| Some((mantissa, exponent.parse::<i32>().ok()?))) {
        Some((mantissa, exponent)) => format!("{mantissa}e{exponent:+03}"),
        None => text,
    }
}

pub fn statistic(value: f64) -> String {
    if value > 0.01 { format!("{value:.6}") } else { scientific(value, 8) }
}

pub fn percentage(value: f64) -> String {
    match value {
        1.0.. => format!("{value:.2}"),
        _ if value > 0.01 => format!("{value:.4}"),
        _ => scientific(value, 3),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_values_turn_scientific() {
        assert_eq!(
            [0.0, 0.005, 35270373.7692308].map(statistic),
            ["0.00000000e+00", "5.00000000e-03", "35270373.769231"]
        );
        assert_eq!([100.0, 1.0, 0.25, 0.001507].map(percentage), ["100.00", "1.00", "0.2500", "1.507e-03"]);
        assert_eq!(scientific(70019405.25, 3), "7.002e+07");
    }
}

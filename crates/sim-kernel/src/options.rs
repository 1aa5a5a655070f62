//! `SCORIA_SIM`: which card to simulate, and how.

use std::str::FromStr;

use crate::Record;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub record: &'static Record,
    /// Report what silicon punishes, even where the simulator could go on.
    pub strict: bool,
    /// Varies what `strict` leaves to chance.
    pub seed: u64,
    /// Print the work done, when the device is closed.
    pub stats: bool,
    /// Interrupt every other ioctl, as a signal would.
    pub interrupt: bool,
    pub failure: Option<Failure>,
}

/// A failure to inject, at an ioctl that is counted from 1 on each open node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// That one finds no memory.
    NoMemory(u64),
    /// From that one on, the card is gone.
    Unplug(u64),
}

impl Failure {
    fn parse(word: &str) -> Option<Failure> {
        match word.split_once('=')? {
            ("fail", number) => number.parse().ok().map(Failure::NoMemory),
            ("unplug", number) => number.parse().ok().map(Failure::Unplug),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "SCORIA_SIM: unknown word \"{0}\"; it takes navi21, vangogh, strict, seed=N, stats, interrupt, fail=N and unplug=N, with commas between"
)]
pub struct UnknownWord(String);

impl Options {
    pub fn from_env() -> Result<Options, UnknownWord> {
        std::env::var_os("SCORIA_SIM").unwrap_or_default().to_string_lossy().parse()
    }
}

impl FromStr for Options {
    type Err = UnknownWord;

    fn from_str(list: &str) -> Result<Options, UnknownWord> {
        let mut options = Options {
            record: &Record::NAVI21,
            strict: false,
            seed: 0,
            stats: false,
            interrupt: false,
            failure: None,
        };
        let list = list.split('=').map(str::trim).collect::<Vec<_>>().join("=");
        for word in
            list.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty())
        {
            match word.to_ascii_lowercase().as_str() {
                "navi21" => options.record = &Record::NAVI21,
                "vangogh" => options.record = &Record::VANGOGH,
                "strict" => options.strict = true,
                "stats" => options.stats = true,
                "interrupt" => options.interrupt = true,
                other if let Some(Ok(seed)) = other.strip_prefix("seed=").map(str::parse) => {
                    options.seed = seed;
                }
                other => {
                    let failure =
                        Failure::parse(other).ok_or_else(|| UnknownWord(word.to_owned()))?;
                    options.failure = Some(failure);
                }
            }
        }
        Ok(options)
    }
}

#[cfg(test)]
mod tests {
    use scoria_hw::chip::Chip;

    use super::*;

    #[test]
    fn letter_case_and_spaces_do_not_matter() {
        let options: Options = " VanGogh , STRICT, Fail = 7,\r\n".parse().unwrap();
        assert_eq!(options.failure, Some(Failure::NoMemory(7)));
        assert_eq!(
            (options.record.card.chip, options.strict, options.stats),
            (Chip::VanGogh, true, false)
        );
    }

    #[test]
    fn a_seed_is_a_number() {
        assert_eq!("strict,Seed=12".parse::<Options>().unwrap().seed, 12);
        assert_eq!("seed=x".parse::<Options>().unwrap_err(), UnknownWord("seed=x".into()));
    }

    #[test]
    fn an_unknown_word_is_named() {
        assert_eq!("strict,Navi31".parse::<Options>().unwrap_err(), UnknownWord("Navi31".into()));
    }
}

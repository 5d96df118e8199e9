//! When a periodic job is due: cron expressions in a time zone.
//!
//! A job is due whenever the zone's clocks show a time that matches. So a time that daylight saving
//! skips is not run, and one that it repeats is run twice.

use croner::Cron;
use croner::parser::CronParser;
use decamp_model::Timestamp;
use decamp_model::job::Periodic;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

const MOST_EXPRESSIONS: usize = 100;
const LONGEST_EXPRESSION: usize = 512;
const NANOS: i64 = 1_000_000_000;

pub struct Schedule {
    crons: Vec<Cron>,
    zone: TimeZone,
}

impl Schedule {
    /// The error is a sentence for the job's author.
    pub fn new(block: &Periodic) -> Result<Self, String> {
        let texts = match (block.cron.is_empty(), block.crons.len()) {
            (true, 0) => return Err("it needs crons".into()),
            (false, 1..) => return Err("it can have cron or crons, but not both".into()),
            (false, 0) => std::slice::from_ref(&block.cron),
            (true, ..=MOST_EXPRESSIONS) => &block.crons[..],
            (true, _) => return Err(format!("crons is over the limit of {MOST_EXPRESSIONS}")),
        };
        let zone = match block.time_zone.as_str() {
            "" | "UTC" => TimeZone::UTC,
            "Local" => TimeZone::system(),
            name => TimeZone::get(name).map_err(|_| {
                format!("time_zone {name:?} is not in this machine's time zone database (tzdata)")
            })?,
        };
        Ok(Self { crons: texts.iter().map(|text| parse(text)).collect::<Result<_, _>>()?, zone })
    }

    /// The first launch that is later than `after`, if there is one.
    pub fn next(&self, after: Timestamp) -> Option<Timestamp> {
        let from = jiff::Timestamp::from_second(after.as_secs() + 1).ok()?;
        let next = self.crons.iter().filter_map(|cron| self.first_match(cron, from)).min()?;
        next.as_second().checked_mul(NANOS).map(Timestamp::from_nanos)
    }

    /// RFC 3339, in the schedule's zone.
    pub fn show(&self, at: Timestamp) -> String {
        let at = jiff::Timestamp::from_second(at.as_secs()).unwrap_or_default();
        let zoned = at.to_zoned_datetime(self.zone.clone());
        zoned.strftime("%Y-%m-%dT%H:%M:%S%:z").to_string().replace("+00:00", "Z")
    }

    /// Searches one stretch between changes of the clocks at a time, in which no time is ambiguous.
    fn first_match(&self, cron: &Cron, mut from: jiff::Timestamp) -> Option<jiff::Timestamp> {
        loop {
            let offset = self.zone.to_offset(from);
            let shown: DateTime =
                cron.find_next_occurrence(&offset.to_datetime(from), true).ok()?;
            let found = offset.to_timestamp(shown).ok()?;
            match self.zone.following(from).next().map(|change| change.timestamp()) {
                // Beyond the last `Timestamp`, which ends the search for a time that is always skipped.
                _ if found.as_second() > i64::MAX / NANOS => return None,
                Some(change) if change <= found => from = change,
                _ => return Some(found),
            }
        }
    }
}

/// Five fields begin with the minute, six end with the year, and seven begin with the second.
fn parse(text: &str) -> Result<Cron, String> {
    if text.len() > LONGEST_EXPRESSION {
        return Err(format!("a cron expression is over the limit of {LONGEST_EXPRESSION} bytes"));
    }
    let full = match text.split_whitespace().count() {
        1 if text.trim_start().starts_with('@') => text.to_owned(),
        5 | 6 => format!("0 {text}"),
        7 => text.to_owned(),
        count => return Err(format!("cron {text:?} has {count} fields, and needs 5, 6 or 7")),
    };
    let parser = CronParser::builder().sloppy_ranges(true).build();
    parser.parse(&full).map_err(|error| format!("cron {text:?} is invalid: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(crons: &[&str], zone: &str) -> Result<Schedule, String> {
        let crons = crons.iter().map(|&it| it.into()).collect();
        Schedule::new(&Periodic { crons, time_zone: zone.into(), ..Periodic::default() })
    }

    /// The first two launches after `from`.
    fn launches(crons: &[&str], zone: &str, from: &str) -> String {
        let schedule = schedule(crons, zone).unwrap();
        let from = from.parse::<jiff::Timestamp>().unwrap().as_second() * NANOS + 5;
        let all = std::iter::successors(Some(Timestamp::from_nanos(from)), |&it| schedule.next(it));
        Vec::from_iter(all.skip(1).take(2).map(|at| schedule.show(at))).join(" ")
    }

    #[test]
    fn fields_are_read_as_nomad_reads_them() {
        for (crons, expected) in [
            (&["*/15 * * * * *"][..], "2026-01-01T00:15:00Z 2026-01-01T00:30:00Z"),
            (&["0/20 * * * * * *"], "2026-01-01T00:00:20Z 2026-01-01T00:00:40Z"),
            (&["0 3 29 2 *"], "2028-02-29T03:00:00Z 2032-02-29T03:00:00Z"),
            (&["@daily", "0 12 * * thu"], "2026-01-01T12:00:00Z 2026-01-02T00:00:00Z"),
            (&["0 0 L * ?"], "2026-01-31T00:00:00Z 2026-02-28T00:00:00Z"),
            (&["0 0 1 1 * 2027"], "2027-01-01T00:00:00Z"),
            (&["0 0 30 2 *"], ""),
        ] {
            assert_eq!(launches(crons, "UTC", "2026-01-01T00:00:00Z"), expected, "{crons:?}");
        }
    }

    #[test]
    fn a_skipped_time_is_not_run_and_a_repeated_one_is_run_twice() {
        assert_eq!(
            launches(&["30 2 * * *"], "America/New_York", "2026-03-07T00:00:00Z"),
            "2026-03-07T02:30:00-05:00 2026-03-09T02:30:00-04:00"
        );
        assert_eq!(
            launches(&["30 1 * * *"], "America/New_York", "2026-11-01T00:00:00Z"),
            "2026-11-01T01:30:00-04:00 2026-11-01T01:30:00-05:00"
        );
        assert_eq!(launches(&["30 2 * 3 0#2"], "America/New_York", "2026-01-01T00:00:00Z"), "");
    }

    #[test]
    fn mistakes_are_named() {
        for (crons, zone, expected) in [
            (&[][..], "UTC", "needs crons"),
            (&["* * *"], "UTC", "has 3 fields"),
            (&["61 * * * *"], "UTC", "is invalid"),
            (&["*/0 * * * *"], "UTC", "is invalid"),
            (&["é#é Lé é/é é-é éW"], "UTC", "is invalid"),
            (&["@daily"], "Mars/Olympus", "Mars/Olympus"),
        ] {
            assert!(schedule(crons, zone).err().unwrap().contains(expected), "{crons:?}");
        }
    }
}

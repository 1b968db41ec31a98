//! A flag for each row of the table of domains, and `--sys-trace`.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches};
use rocprof_records::Traced;
use rocprof_settings::{DOMAINS, Domain};

const SYS_TRACE: &str = "sys-trace";

#[derive(Debug)]
pub struct DomainFlags(pub Traced);

impl Args for DomainFlags {
    fn augment_args(command: Command) -> Command {
        let switch = |name: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue);
        let flags = || DOMAINS.iter().filter_map(|domain| Some((domain, domain.flags.split_first()?)));
        let included: Vec<_> =
            flags().filter(|(it, _)| it.is_in_sys_trace).map(|(_, (name, _))| format!("--{name}")).collect();
        command
            .args(flags().map(|(domain, (name, aliases))| switch(name).visible_aliases(aliases).help(domain.help)))
            .arg(switch(SYS_TRACE).help(included.join(", ")))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for DomainFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let is_given = |domain: &Domain| domain.flags.first().is_some_and(|flag| matches.get_flag(flag));
        Ok(Self(Domain::all(|domain| is_given(domain) || domain.is_in_sys_trace && matches.get_flag(SYS_TRACE))))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

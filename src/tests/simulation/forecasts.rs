//! What IDGEN.DOCTOR says of a promotion has to come true.

use super::clients::{Verb, issue};
use super::failovers::FailoverMode;
use super::world::{Flaw, SERVERS, World};
use crate::engine::Prediction;
use crate::stored::name::Name;

impl World {
    /// Promotes the replica, by FAILOVER or otherwise, right after it and its primary have given their forecasts.
    pub fn promote_as_forecast(&mut self, index: usize) {
        SERVERS.for_each(|it| self.fix(it));
        self.settle_slowly();
        // A thread that has hardly been run since its start may be in a long pause between two tries.
        if self.nodes[index].forecast().unplanned == Prediction::WaitsForTable {
            self.settle_slowly();
        }
        let primary = self.nodes[index].machine.config.primary.unwrap();
        let is_planned = self.random.bool()
            && !self.nodes[primary].is_replica()
            && self.has_caught_up(index, primary);
        let [own, of_primary] = [index, primary].map(|it| self.nodes[it].forecast());
        let urls = [index, primary].map(|it| self.nodes[it].machine.config.url);
        // A primary speaks of a replica that has its own settings.
        if urls[0] == urls[1]
            && self.has_caught_up(index, primary)
            && self.nodes[primary].failover() == "covered"
        {
            assert_eq!(
                (of_primary.unplanned, own.unplanned),
                (Prediction::Issues, Prediction::Issues)
            );
        }
        if self.flaw == Some(Flaw::StaleForecast) {
            self.nodes[index].miss_a_record();
        }
        let forecast = if is_planned {
            self.fail_over(index, FailoverMode::Normal);
            own.planned
        } else {
            self.promote(index);
            own.unplanned
        };
        self.settle_slowly();
        self.totals.forecasts += 1;
        let access = self.nodes[index].access();
        let has_come_true = match forecast {
            Prediction::Issues => access.has_authority(),
            Prediction::InDoubt(doubt) => {
                access.doubt() == Some(doubt) && !self.issues_under_node_id(index)
            }
            Prediction::IssuesWithOwnNode => {
                access.doubt().is_some() && self.issues_under_node_id(index)
            }
            Prediction::WaitsForTable | Prediction::SkipsAhead => false,
        };
        assert!(
            has_come_true || self.flaw.is_some_and(|it| it != Flaw::StaleForecast),
            "{forecast:?} was forecast, and {index} is {access:?}"
        );
    }

    fn issues_under_node_id(&mut self, index: usize) -> bool {
        // A name of its own, so that no operator has to raise it.
        let name = Name::new(3 + self.totals.forecasts as u32, b"noded");
        self.complete(index, &name, super::clients::create(&name))
            .unwrap();
        self.complete(index, &name, issue(&name, 1, Verb::Next))
            .is_ok()
    }
}

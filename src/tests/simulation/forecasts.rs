//! Checks that IDGEN.DOCTOR's forecast of a promotion comes true.

use super::clients::{Verb, issue};
use super::failovers::FailoverMode;
use super::world::{Flaw, SERVERS, World};
use crate::engine::Prediction;
use crate::stored::name::Name;

impl World {
    /// Asks the replica and its primary for their forecasts. Then promotes the replica at once, with or without
    /// FAILOVER.
    pub fn promote_as_forecast(&mut self, index: usize) {
        SERVERS.for_each(|it| self.fix(it));
        // A forecast is for the present moment, so it cannot foresee the end of a move.
        self.settle_until_moves_end();
        // The simulation may hardly have run the replica's database thread, which can then be in a long pause before it
        // looks at the table again.
        self.settle_slowly();
        let primary = self.nodes[index].machine.config.primary.unwrap();
        let is_planned = self.random.bool()
            && !self.nodes[primary].is_replica()
            && self.has_caught_up(index, primary);
        let [own, of_primary] = [index, primary].map(|it| self.nodes[it].forecast());
        let urls = [index, primary].map(|it| self.nodes[it].machine.config.url);
        // A primary's forecast assumes that the replica has the same settings, so it is checked only if the URLs are
        // equal.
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
        // Each forecast uses a new Redis database. The operator raises only the usual generators before a RESUME, so a
        // generator that was used twice could repeat its IDs.
        let name = Name::new(3 + self.totals.forecasts as u32, b"noded");
        self.complete(index, &name, super::clients::create(&name))
            .unwrap();
        self.complete(index, &name, issue(&name, 1, Verb::Next))
            .is_ok()
    }
}

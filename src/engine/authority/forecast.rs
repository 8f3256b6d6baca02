//! Predicts what a failover would do now, by applying the rule in `decision` to a copy of the state.

use super::decision::{self, Access, Situation};
use super::doubt::Doubt;
use super::state::{AuthorityState, Promotion};
use crate::engine::model::settings::Settings;

/// What a replica would do once it has been promoted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prediction {
    Issues,
    /// The replica would have to reach the database, or to read the table, before it could tell.
    WaitsForTable,
    /// The replica would be in doubt, and `failover-skip` would end the doubt.
    SkipsAhead,
    /// The replica would be in doubt, and would issue only IDs that contain its own node ID.
    IssuesWithOwnNode,
    InDoubt(Doubt),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forecast {
    /// After a FAILOVER that has let the replica catch up.
    pub planned: Prediction,
    /// After any other promotion, such as Sentinel's.
    pub unplanned: Prediction,
}

impl Forecast {
    /// `is_synced` says that the replica has every record of its primary's local ledger.
    pub fn of(
        replica: &AuthorityState,
        is_synced: bool,
        situation: Situation,
        settings: &Settings,
    ) -> Self {
        let promoted = |promotion| {
            let mut state = replica.clone();
            state.set_promoted_role(promotion);
            predict(state, situation, settings)
        };
        Self {
            planned: promoted(Promotion::with_hand_over_if(is_synced)),
            unplanned: promoted(Promotion::WithoutHandOver),
        }
    }
}

fn predict(mut state: AuthorityState, situation: Situation, settings: &Settings) -> Prediction {
    match decision::decide_and_apply(&mut state, situation) {
        (Access::File | Access::Table(_), _) | (_, Some(_)) => Prediction::Issues,
        (Access::Doubt(doubt), _) if skips_ahead(&state, doubt, settings) => Prediction::SkipsAhead,
        (Access::Doubt(doubt), _) if issues_with_own_node(&state, doubt, settings) => {
            Prediction::IssuesWithOwnNode
        }
        (Access::Doubt(doubt), _) => Prediction::InDoubt(doubt),
        _ => Prediction::WaitsForTable,
    }
}

/// Whether `failover-skip` applies to a server in this doubt.
pub fn skips_ahead(state: &AuthorityState, doubt: Doubt, settings: &Settings) -> bool {
    let had_authority = state.persistent.primary.is_some_and(|it| it.has_authority);
    settings.failover_skip > 0 && had_authority && doubt.is_after_promotion()
}

/// Whether a server in this doubt may issue IDs that contain its own node ID.
pub fn issues_with_own_node(state: &AuthorityState, doubt: Doubt, settings: &Settings) -> bool {
    doubt == Doubt::Promoted && settings.has_own_node_id && state.owns_node(settings.node_id)
}

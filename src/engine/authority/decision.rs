//! The rule for whether a server may issue IDs: its ledger must *cover* every *used ledger*. Otherwise the server is in
//! doubt.
//!
//! A used ledger is a ledger from which IDs of the server's generators may have been issued, and which the present
//! ledger therefore has to cover. It can be a former primary's file, the table in use, or the server's own file as it
//! was before a demotion. One ledger covers another if it knows every ID that the other has issued.
//!
//! Two checks come first, and the rule sees only their results. `Authority::note_promotion` checks a hand-over.
//! `Authority::note_data` compares the ledger versions in loaded data with the file, and lists only those that the file
//! does not cover. So for a local ledger, the rule only tests that no used ledger is left.
//!
//! [`decide`] changes nothing, so IDGEN.DOCTOR can ask it about a promotion that has not happened.

use super::doubt::Doubt;
use super::state::{AuthorityState, Link};
use crate::engine::ports::store::Found;
use crate::stored::identity::{Identity, LedgerId, LedgerVersion, LedgerVersions, Stage};
use crate::stored::persistent_state::{Evidence, Role, UsedLedger};

/// A first start on a table takes the most actions, and that is four.
const MAX_ACTIONS: usize = 8;

/// The result of the rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The server issues IDs from its local ledger.
    File,
    /// The server issues IDs from this SQL ledger.
    Table(LedgerId),
    /// The data has not been loaded, or the table has not been reached. Calls wait.
    Pending,
    /// The table has to be read first, to see whether it knows the generators in data from before 2.0. Calls wait.
    Checking,
    /// The server is in doubt. Changes such as ADVANCE still work, and are written to the file.
    Doubt(Doubt),
    Replica,
}

impl Access {
    pub fn doubt(self) -> Option<Doubt> {
        match self {
            Self::Doubt(doubt) => Some(doubt),
            _ => None,
        }
    }

    /// Whether the server has the authority to issue.
    pub fn has_authority(self) -> bool {
        matches!(self, Self::File | Self::Table(_))
    }
}

/// What the rule needs to know besides the [`AuthorityState`].
#[derive(Clone, Copy, Default)]
pub struct Situation {
    pub is_loading: bool,
    pub has_names: bool,
    pub has_generators: bool,
    /// `on-lost-ledger hold`.
    pub holds_first_start: bool,
    /// The table that is known to have every record that this server has.
    pub complete_table: Option<LedgerId>,
}

/// What has to be done before the access is final.
#[derive(Debug, PartialEq)]
pub enum Action {
    /// The server was promoted, but this is in fact the deployment's first start.
    ForgetPromotion,
    /// Makes the file the ledger. Only for a first start, when there is no used ledger.
    StartLedger,
    /// Notes in the file that this table covers every used ledger, and that the server's IDs come from it.
    JoinTable {
        id: LedgerId,
        is_open: bool,
    },
    /// Notes that the table has been given every ledger write that went to the file, such as an ADVANCE during a doubt.
    NoteTableRefilled,
    /// The table's identity says that it has all of the file's records, so the file stops being a ledger.
    RetireFile,
    Ask(TableRequest),
}

/// An action that the database has to carry out.
#[derive(Debug, PartialEq)]
pub enum TableRequest {
    /// Gives the table at the URL a new identity, and creates the table if it is missing.
    Make {
        stage: Stage,
        predecessors: LedgerVersions,
    },
    /// Lets other servers use the table that this server has filled.
    Open(Identity),
}

/// Applies the rule's actions to `state`, until the rule asks for no more or asks for the database.
pub fn decide_and_apply(
    state: &mut AuthorityState,
    situation: Situation,
) -> (Access, Option<TableRequest>) {
    for _ in 0..MAX_ACTIONS {
        let (access, action) = decide(state, situation);
        let file_version = state.file_version();
        let persistent = &mut state.persistent;
        // Every promotion, even a complete hand-over, begins in the role `PromotedWithoutAuthority`. That role ends
        // here, so that a later doubt is not blamed on the promotion. This is no `Action`, because it goes with any
        // result that has authority, and such a result may already carry an action.
        if access.has_authority() {
            persistent.role = Role::Primary;
        }
        match action {
            None => return (access, None),
            Some(Action::Ask(request)) => return (access, Some(request)),
            Some(Action::ForgetPromotion) => persistent.role = Role::Primary,
            Some(Action::StartLedger) => persistent.is_marked_as_ledger = true,
            Some(Action::JoinTable { id, is_open }) => {
                persistent
                    .used_ledgers
                    .retain(|it| it.ledger_version != LedgerVersion::Table(id));
                persistent.take_over_used_ledgers();
                persistent.add_used_ledger(LedgerVersion::Table(id), Evidence::Own);
                // The file stays a ledger until the table's identity says that the table has all of the file's records.
                persistent.is_marked_as_ledger |= !is_open;
            }
            Some(Action::NoteTableRefilled) => persistent.taken_over.extend([file_version]),
            Some(Action::RetireFile) => persistent.is_marked_as_ledger = false,
        }
    }
    unreachable!("each action changes the state so that the rule does not ask for it again")
}

pub fn decide(state: &AuthorityState, situation: Situation) -> (Access, Option<Action>) {
    let persistent = &state.persistent;
    if persistent.role == Role::Replica {
        return (Access::Replica, None);
    }
    if situation.is_loading || state.link == Link::Connecting {
        return (Access::Pending, None);
    }
    if state.link == Link::Stranded {
        return (Access::Doubt(Doubt::MoveUnfinished), None);
    }
    if let Some(action) = first_start(state, situation) {
        return (Access::Pending, Some(action));
    }
    let is_file_the_only_ledger =
        persistent.is_marked_as_ledger && persistent.used_ledgers.is_empty();
    let covers_nothing = |_| false;
    let doubt = match state.link.found() {
        None if is_file_the_only_ledger => return (Access::File, None),
        None => cause_of_doubt(state, covers_nothing, Doubt::UrlRemoved),
        Some(Found::Legacy)
            if persistent
                .used_ledgers
                .iter()
                .all(|it| it.ledger_version.is_legacy()) =>
        {
            return make_table(Stage::Open, LedgerVersions::default());
        }
        Some(Found::Missing | Found::Emptied) if is_file_the_only_ledger => {
            return move_to_new_table(state, situation);
        }
        // This server has left that table before, so the table lacks what has been issued since and must be filled
        // anew.
        Some(Found::Table(table))
            if is_file_the_only_ledger
                && persistent.taken_over.covers(LedgerVersion::Table(table.id)) =>
        {
            return move_to_new_table(state, situation);
        }
        Some(Found::Table(table)) if state.can_use(table) => {
            return use_table(state, table, situation);
        }
        Some(Found::Table(table)) => match table.stage {
            Stage::Retired if persistent.unfinished_move.is_some() => Doubt::MoveUnfinished,
            Stage::Open if state.is_table_a_copy() => Doubt::TableCopied,
            Stage::Open => cause_of_doubt(
                state,
                |ledger_version| table.covers(ledger_version),
                Doubt::OtherTable,
            ),
            Stage::Filling(_) => Doubt::TableFilling,
            Stage::Retired => Doubt::TableRetired,
        },
        Some(Found::Legacy) => cause_of_doubt(state, covers_nothing, Doubt::OtherTable),
        Some(Found::Missing) if state.lists_used_table() => Doubt::TableMissing,
        Some(Found::Missing) => cause_of_doubt(state, covers_nothing, Doubt::TableMissing),
        Some(Found::Emptied) => Doubt::TableEmptied,
    };
    (Access::Doubt(doubt), None)
}

/// The next action of a first start. A server starts a new ledger only if nothing shows that there has been one before.
fn first_start(state: &AuthorityState, situation: Situation) -> Option<Action> {
    let persistent = &state.persistent;
    let found = state.link.found();
    let finds_nothing = matches!(found, None | Some(Found::Missing));
    if !finds_nothing || !persistent.used_ledgers.is_empty() || persistent.has_lost_file {
        return None;
    }
    if persistent.role == Role::Primary {
        return (!persistent.is_marked_as_ledger && !situation.holds_first_start)
            .then_some(Action::StartLedger);
    }
    // A server can begin its life as a replica: of a primary without idgen, or because a Kubernetes operator starts
    // every pod as a replica. With a URL, the missing table shows that no primary has issued IDs. Without a URL there
    // is no such proof: this may be a replica that has never synced with a primary that has issued IDs.
    let has_heard_nothing =
        persistent.taken_over.iter().next().is_none() && !situation.has_generators;
    (has_heard_nothing && found.is_some()).then_some(Action::ForgetPromotion)
}

/// Picks the cause to report. `covers` says which used ledgers the present ledger covers. The result is
/// `default_cause` if no other evidence explains the doubt, as when a server has only lost the table that it used.
fn cause_of_doubt(
    state: &AuthorityState,
    covers: impl Fn(LedgerVersion) -> bool,
    default_cause: Doubt,
) -> Doubt {
    let persistent = &state.persistent;
    let uncovered: Vec<_> = persistent
        .used_ledgers
        .iter()
        .filter(|it| !covers(it.ledger_version))
        .collect();
    let by_evidence = uncovered.iter().find_map(|used| match used.evidence {
        Evidence::Own | Evidence::Primary => None,
        Evidence::Data => Some(Doubt::OtherData),
        Evidence::CopiedFile => Some(Doubt::CopiedFile),
        Evidence::LostFile => Some(Doubt::LostFileInUse),
        Evidence::UnknownGenerators => Some(Doubt::UnknownGenerators),
        Evidence::LegacyDoubt => Some(Doubt::BeforeUpgrade),
    });
    let is_own_file = |used: &UsedLedger| used.ledger_version.is_same_ledger(state.file_version());
    // Whether this server's file was the ledger before its demotion. A file that has had no ledger write adds no
    // used ledger at a demotion, so then only the ledgers that it has taken over show this.
    let was_the_ledger = match &persistent.used_ledgers[..] {
        [] => persistent.taken_over.iter().next().is_some(),
        [only] => is_own_file(only),
        _ => false,
    };
    match (by_evidence, persistent.role) {
        (Some(doubt), _) => doubt,
        _ if persistent.has_lost_file => Doubt::LostFile,
        (_, Role::PromotedWithoutAuthority) if was_the_ledger && persistent.primary.is_none() => {
            Doubt::FailoverRejected
        }
        (_, Role::PromotedWithoutAuthority)
            if uncovered.iter().any(|it| it.ledger_version.is_table()) =>
        {
            Doubt::PromotedWithoutTable
        }
        (_, Role::PromotedWithoutAuthority) => Doubt::Promoted,
        _ if persistent.used_ledgers.is_empty() => Doubt::NothingFound,
        _ => default_cause,
    }
}

/// The server can use `table`. It issues from the table at once, also while it still copies records into the table.
fn use_table(
    state: &AuthorityState,
    table: &Identity,
    situation: Situation,
) -> (Access, Option<Action>) {
    if state.lists_used_legacy_ledger() {
        return (Access::Checking, None);
    }
    let has_every_record = situation.complete_table == Some(table.id);
    let action = match table_use(state, table) {
        TableUse::NotJoined => Some(Action::JoinTable {
            id: table.id,
            is_open: table.stage == Stage::Open,
        }),
        TableUse::Filling if has_every_record => Some(open_table(state, table)),
        TableUse::Filled => Some(Action::RetireFile),
        TableUse::OnlyLedger if has_every_record && state.is_ahead_of_table() => {
            Some(Action::NoteTableRefilled)
        }
        TableUse::Filling | TableUse::OnlyLedger => None,
    };
    (Access::Table(table.id), action)
}

/// How far a server has come in making a table its only ledger. A server whose file is not a ledger, and that finds an
/// open table, goes straight from the first step to the last.
enum TableUse {
    /// The file has yet to note that this server's IDs come from the table.
    NotJoined,
    /// The file is still a ledger, and the server copies its records into the table.
    Filling,
    /// The table's identity says that the table has all of the file's records, but the file is still a ledger.
    Filled,
    /// The usual state: the table is the ledger, and the file only mirrors its records.
    OnlyLedger,
}

fn table_use(state: &AuthorityState, table: &Identity) -> TableUse {
    let persistent = &state.persistent;
    let is_open = table.stage == Stage::Open;
    let this_table = UsedLedger {
        ledger_version: LedgerVersion::Table(table.id),
        evidence: Evidence::Own,
    };
    let has_noted_table = persistent.used_ledgers == [this_table] && !persistent.has_lost_file;
    // A demotion stops the file from being a ledger. If that has interrupted the filling, the server has to join again.
    let must_resume_filling = !is_open && !persistent.is_marked_as_ledger;
    if !has_noted_table || must_resume_filling {
        TableUse::NotJoined
    } else if !persistent.is_marked_as_ledger {
        TableUse::OnlyLedger
    } else if is_open && table.covers(state.file_version()) {
        TableUse::Filled
    } else {
        TableUse::Filling
    }
}

/// Asks the database to note that the table has all of the file's records, and that any server may use it.
fn open_table(state: &AuthorityState, table: &Identity) -> Action {
    let mut identity = table.clone();
    identity.stage = Stage::Open;
    identity.predecessors.extend(ledgers_in_file(state));
    Action::Ask(TableRequest::Open(identity))
}

/// The file is the ledger and there is a URL, so the server makes a table and copies the file's records into it.
fn move_to_new_table(state: &AuthorityState, situation: Situation) -> (Access, Option<Action>) {
    // A table that replaces another table starts as `Filling` even if there is nothing to copy, so that it opens only
    // after the file has noted it. Otherwise a crash could make this server go back to the old URL, while other servers
    // already issue IDs from the new table.
    let has_predecessor = state
        .persistent
        .taken_over
        .iter()
        .any(LedgerVersion::is_table);
    let stage = if situation.has_names || has_predecessor {
        Stage::Filling(state.persistent.file)
    } else {
        Stage::Open
    };
    make_table(stage, ledgers_in_file(state).collect())
}

fn make_table(stage: Stage, predecessors: LedgerVersions) -> (Access, Option<Action>) {
    (
        Access::Pending,
        Some(Action::Ask(TableRequest::Make {
            stage,
            predecessors,
        })),
    )
}

/// The ledgers whose records the file has.
fn ledgers_in_file(state: &AuthorityState) -> impl Iterator<Item = LedgerVersion> {
    state
        .persistent
        .taken_over
        .iter()
        .chain([state.file_version()])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stored::persistent_state::{LastPrimary, PersistentState};

    const OWN_FILE: LedgerVersion = LedgerVersion::File(LedgerId(1), 5);
    const OTHER_FILE: LedgerVersion = LedgerVersion::File(LedgerId(2), 5);
    const TABLE: LedgerId = LedgerId(3);
    const OWN_TABLE: LedgerVersion = LedgerVersion::Table(TABLE);
    const OTHER_TABLE: LedgerVersion = LedgerVersion::Table(LedgerId(4));

    fn state(role: Role, used: Option<(LedgerVersion, Evidence)>, link: Link) -> AuthorityState {
        let mut persistent = PersistentState::new(LedgerId(1));
        persistent.role = role;
        if let Some((ledger_version, evidence)) = used {
            persistent.add_used_ledger(ledger_version, evidence);
            let primary = LastPrimary {
                node_id: 0,
                has_url: ledger_version.is_table(),
                has_authority: true,
            };
            persistent.primary = (evidence == Evidence::Primary).then_some(primary);
        }
        AuthorityState {
            persistent,
            link,
            site: None,
            last_file_write: 5,
        }
    }

    fn table(stage: Stage) -> Link {
        Link::Reached(Found::Table(Identity {
            id: TABLE,
            stage,
            predecessors: LedgerVersions::default(),
        }))
    }

    fn access(mut state: AuthorityState) -> Access {
        decide_and_apply(&mut state, Situation::default()).0
    }

    #[test]
    #[rustfmt::skip]
    fn each_cause_of_doubt() {
        use {Evidence as By, Link::NoUrl, Role::*};
        let (missing, open) = (|| Link::Reached(Found::Missing), || table(Stage::Open));
        for (role, used, link, doubt) in [
            (PromotedWithoutAuthority, Some((OTHER_FILE, By::Primary)), NoUrl, Doubt::Promoted),
            (PromotedWithoutAuthority, Some((OTHER_FILE, By::Primary)), missing(), Doubt::Promoted),
            (PromotedWithoutAuthority, None, NoUrl, Doubt::Promoted),
            (PromotedWithoutAuthority, Some((OWN_TABLE, By::Primary)), NoUrl, Doubt::PromotedWithoutTable),
            (PromotedWithoutAuthority, Some((OTHER_TABLE, By::Primary)), open(), Doubt::PromotedWithoutTable),
            (PromotedWithoutAuthority, Some((OWN_FILE, By::Own)), NoUrl, Doubt::FailoverRejected),
            (Primary, Some((OTHER_FILE, By::Data)), NoUrl, Doubt::OtherData),
            (Primary, Some((OTHER_FILE, By::UnknownGenerators)), open(), Doubt::UnknownGenerators),
            (Primary, Some((OTHER_FILE, By::CopiedFile)), NoUrl, Doubt::CopiedFile),
            (Primary, Some((OTHER_FILE, By::LostFile)), NoUrl, Doubt::LostFileInUse),
            (Primary, Some((OTHER_FILE, By::LegacyDoubt)), NoUrl, Doubt::BeforeUpgrade),
            (Primary, Some((OWN_TABLE, By::Own)), NoUrl, Doubt::UrlRemoved),
            (Primary, Some((OWN_TABLE, By::Own)), missing(), Doubt::TableMissing),
            (Primary, None, Link::Reached(Found::Emptied), Doubt::TableEmptied),
            (Primary, Some((OWN_TABLE, By::Own)), table(Stage::Retired), Doubt::TableRetired),
            (Primary, None, table(Stage::Filling(LedgerId(2))), Doubt::TableFilling),
            (Primary, Some((OTHER_TABLE, By::Own)), open(), Doubt::OtherTable),
        ] {
            assert_eq!(access(state(role, used, link)), Access::Doubt(doubt));
        }
    }

    #[test]
    fn a_first_start_issues_ids_unless_on_lost_ledger_is_hold() {
        let holding = Situation {
            holds_first_start: true,
            ..Situation::default()
        };
        assert_eq!(
            access(state(Role::Primary, None, Link::NoUrl)),
            Access::File
        );
        for role in [Role::Primary, Role::PromotedWithoutAuthority] {
            let new = || state(role, None, Link::Reached(Found::Missing));
            let (_, request) = decide_and_apply(&mut new(), Situation::default());
            assert!(matches!(request, Some(TableRequest::Make { .. })));
            assert_eq!(
                decide_and_apply(&mut new(), holding),
                (Access::Doubt(Doubt::NothingFound), None)
            );
        }
    }

    #[test]
    fn a_server_that_has_lost_its_file_uses_an_open_table_and_makes_none() {
        let lost = Access::Doubt(Doubt::LostFile);
        for (link, expected) in [
            (Link::NoUrl, lost),
            (Link::Reached(Found::Missing), lost),
            (table(Stage::Open), Access::Table(TABLE)),
        ] {
            let mut state = state(Role::Primary, None, link);
            state.persistent.has_lost_file = true;
            assert_eq!(
                decide_and_apply(&mut state, Situation::default()),
                (expected, None)
            );
        }
    }
}

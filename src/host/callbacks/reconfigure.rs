//! Applies a CONFIG SET of idgen's settings to the running engine.

use crate::engine::ports::store::StoreKind;
use crate::ffi::{Configuration, Ctx};
use crate::host::counters;
use crate::host::settings::Config;
use crate::host::state::{HOST, Host};
use crate::ledger::database::Address;

impl Configuration for Config {
    fn apply(ctx: Ctx) -> Result<(), String> {
        // While the module loads there is no host yet. `start` reads the settings itself.
        HOST.with(ctx.lock(), |host| apply_settings(host, ctx))
            .unwrap_or(Ok(()))
    }
}

/// The server has stored the new values already. It puts the old ones back if this returns an error.
fn apply_settings(host: &mut Host, ctx: Ctx) -> Result<(), String> {
    let config = Config::read(ctx)?;
    if config.address.is_some() {
        host.state.start_database()?;
    }
    host.state.file.set_timeout(config.engine.timeout);
    let old_address = host.config.address.clone();
    let (engine, mut driver) = host.in_context(ctx);
    engine.configure(config.engine.clone(), &mut driver);
    if config.address != old_address {
        let old_url = old_address.as_ref().map(Address::url_without_password);
        let configured = StoreKind::for_url(config.address.as_ref());
        let planned = engine.change_url(old_url, configured, &mut driver);
        let database = host
            .state
            .database
            .as_ref()
            .expect("one of the URLs has started it");
        match planned {
            Some(planned) => database.plan_move(config.address.clone(), planned),
            None => database.change_address(config.address.clone()),
        }
        let (engine, mut driver) = host.in_context(ctx);
        engine.finish_url_change(&mut driver);
    }
    host.config = config;
    counters::follow_engine(host, ctx);
    Ok(())
}

//! Registers a command from its one declaration: flags, key, ACL categories, docs and handler.

use std::ffi::{CStr, c_int};
use std::{mem, ptr};

use redis_module::raw;

use super::locked::{PANIC_REPLY, guarded};
use super::{Arg, Ctx, NewName, OK, Setup};

pub trait Command {
    const SPEC: Spec;

    /// Replies, or blocks the client. `words` begin with the command's name, and fit the arity.
    ///
    /// If this returns a name, the same words are replicated under that name. For INCR on a protected counter, that
    /// takes a quarter less work than [`Ctx::replicate`].
    fn run(ctx: Ctx, words: &[Arg]) -> Option<&'static NewName>;
}

#[derive(Clone, Copy)]
pub struct Spec {
    pub name: &'static CStr,
    pub summary: &'static CStr,
    pub since: &'static CStr,
    pub complexity: &'static CStr,
    /// The number of words, including the command's name. A negative arity is a minimum.
    pub arity: i32,
    pub flags: &'static CStr,
    pub acl_categories: &'static CStr,
    pub key: KeyUse,
    pub arguments: &'static [Argument],
}

/// What a command does with its first argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyUse {
    NoKey,
    Read,
    Write,
    /// Writes the key without reading it.
    Overwrite,
}

/// An argument as COMMAND DOCS shows it.
#[derive(Clone, Copy)]
pub struct Argument {
    name: &'static CStr,
    kind: raw::RedisModuleCommandArgType,
    token: Option<&'static CStr>,
    is_optional: bool,
    parts: &'static [Argument],
}

impl Argument {
    pub const KEY: Self = Self::new(
        c"key",
        raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY,
    );

    const fn new(name: &'static CStr, kind: raw::RedisModuleCommandArgType) -> Self {
        Self {
            name,
            kind,
            token: None,
            is_optional: false,
            parts: &[],
        }
    }

    pub const fn string(name: &'static CStr) -> Self {
        Self::new(
            name,
            raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING,
        )
    }

    pub const fn integer(name: &'static CStr) -> Self {
        Self::new(
            name,
            raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER,
        )
    }

    pub const fn word(token: &'static CStr) -> Self {
        let kind = raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN;
        Self::new(token, kind).after(token)
    }

    pub const fn one_of(name: &'static CStr, parts: &'static [Self]) -> Self {
        let kind = raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF;
        Self {
            parts,
            ..Self::new(name, kind)
        }
    }

    pub const fn block(name: &'static CStr, parts: &'static [Self]) -> Self {
        let kind = raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK;
        Self {
            parts,
            ..Self::new(name, kind)
        }
    }

    pub const fn after(self, token: &'static CStr) -> Self {
        Self {
            token: Some(token),
            ..self
        }
    }

    pub const fn optional(self) -> Self {
        Self {
            is_optional: true,
            ..self
        }
    }

    /// An optional `TOKEN value`.
    pub const fn option(self, token: &'static CStr) -> Self {
        self.after(token).optional()
    }
}

/// False on Redis 7.0, where an ACL rule such as `-@write` does not apply to a module's commands.
#[inline(always)]
pub fn has_acl_categories() -> bool {
    // SAFETY: the function's address is only written during the load.
    unsafe { { raw::RedisModule_SetCommandACLCategories }.is_some() }
}

impl Setup<'_> {
    pub fn add_command<C: Command>(&self) -> Result<(), String> {
        let ctx = self.ctx().0;
        let spec = C::SPEC;
        let name = spec.name.as_ptr();
        let key_index = c_int::from(spec.key != KeyUse::NoKey);
        let mut keys = [key_spec(spec.key), key_spec(KeyUse::NoKey)];
        let mut argument_lists = Vec::new();
        let info = raw::RedisModuleCommandInfo {
            version: &INFO_VERSION,
            summary: spec.summary.as_ptr(),
            complexity: spec.complexity.as_ptr(),
            since: spec.since.as_ptr(),
            history: ptr::null_mut(),
            tips: c"nondeterministic_output".as_ptr(),
            arity: spec.arity,
            key_specs: keys.as_mut_ptr(),
            args: argument_list(spec.arguments, &mut argument_lists),
        };
        // SAFETY: the module is loading. Every list in `info` ends in a zeroed entry and outlives the
        // call, in which the server copies it.
        let is_registered = unsafe {
            let create = api!(RedisModule_CreateCommand);
            let flags = spec.flags.as_ptr();
            create(
                ctx,
                name,
                Some(call::<C>),
                flags,
                key_index,
                key_index,
                key_index,
            ) == OK
                && {
                    let command = api!(RedisModule_GetCommand)(ctx, name);
                    // Redis 7.0 has no ACL categories for modules.
                    let set_categories = raw::RedisModule_SetCommandACLCategories;
                    api!(RedisModule_SetCommandInfo)(command, &info) == OK
                        && set_categories
                            .is_none_or(|set| set(command, spec.acl_categories.as_ptr()) == OK)
                }
        };
        (is_registered.then_some(()))
            .ok_or_else(|| {
                format!(
                    "the server has refused to register the command {:?}. Check that no other loaded module has a \
                     command of that name",
                    spec.name
                )
            })
    }
}

static INFO_VERSION: raw::RedisModuleCommandInfoVersion = raw::RedisModuleCommandInfoVersion {
    version: 1,
    sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
    sizeof_keyspec: size_of::<raw::RedisModuleCommandKeySpec>(),
    sizeof_arg: size_of::<raw::RedisModuleCommandArg>(),
};

fn key_spec(key: KeyUse) -> raw::RedisModuleCommandKeySpec {
    // SAFETY: the struct is plain C data, and all zeros is the entry that ends a list.
    let mut spec: raw::RedisModuleCommandKeySpec = unsafe { mem::zeroed() };
    let flags = match key {
        KeyUse::NoKey => return spec,
        KeyUse::Read => raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS,
        KeyUse::Write => {
            raw::REDISMODULE_CMD_KEY_RW
                | raw::REDISMODULE_CMD_KEY_UPDATE
                | raw::REDISMODULE_CMD_KEY_ACCESS
        }
        KeyUse::Overwrite => raw::REDISMODULE_CMD_KEY_OW | raw::REDISMODULE_CMD_KEY_UPDATE,
    };
    spec.flags = flags.into();
    spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
    spec.bs.index.pos = 1;
    spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
    spec.fk.range.keystep = 1;
    spec
}

/// Converts `arguments` to a C array. The pointer is valid for as long as `lists` lives.
fn argument_list(
    arguments: &[Argument],
    lists: &mut Vec<Vec<raw::RedisModuleCommandArg>>,
) -> *mut raw::RedisModuleCommandArg {
    if arguments.is_empty() {
        return ptr::null_mut();
    }
    // SAFETY: the struct is plain C data, and all zeros is the entry that ends a list.
    let end: raw::RedisModuleCommandArg = unsafe { mem::zeroed() };
    let convert = |argument: &Argument| raw::RedisModuleCommandArg {
        name: argument.name.as_ptr(),
        type_: argument.kind,
        key_spec_index: if argument.kind == Argument::KEY.kind {
            0
        } else {
            -1
        },
        token: argument.token.map_or(ptr::null(), CStr::as_ptr),
        flags: c_int::from(argument.is_optional) * raw::REDISMODULE_CMD_ARG_OPTIONAL as c_int,
        subargs: argument_list(argument.parts, lists),
        ..end
    };
    let mut list: Vec<_> = arguments.iter().map(convert).chain([end]).collect();
    let start = list.as_mut_ptr();
    lists.push(list);
    start
}

unsafe extern "C" fn call<C: Command>(
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the context and the arguments are valid for this call.
    let (ctx, args) = unsafe { (Ctx::new(ctx), Arg::list(argv, argc)) };
    match guarded(|| C::run(ctx, args)) {
        None => ctx.reply_error(PANIC_REPLY),
        // SAFETY: `argv` is the client's own list, and `args` is no longer used. The server copies the list.
        Some(Some(name)) => unsafe {
            let own = argv.replace(name.string());
            api!(RedisModule_ReplicateVerbatim)(ctx.0);
            argv.write(own);
        },
        Some(None) => {}
    }
    OK
}

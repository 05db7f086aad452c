//! Keys by their names, and the codes that press them.

use std::collections::{HashMap, VecDeque};

use anyhow::{Context, Result};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt, Keycode};
use x11rb::rust_connection::RustConnection;
use xkeysym::Keysym;

use super::serve::Refusal;

/// What models and browsers call the keys that X has other names for.
const ALIASES: [(&[&str], Keysym); 18] = [
    (&["ctrl", "control"], Keysym::Control_L),
    (&["shift"], Keysym::Shift_L),
    (&["alt", "option"], Keysym::Alt_L),
    (&["super", "meta", "cmd", "command", "win", "windows"], Keysym::Super_L),
    (&["enter"], Keysym::Return),
    (&["esc"], Keysym::Escape),
    (&["del"], Keysym::Delete),
    (&["ins"], Keysym::Insert),
    (&["pageup", "pgup"], Keysym::Prior),
    (&["pagedown", "pgdn"], Keysym::Next),
    (&["arrowup"], Keysym::Up),
    (&["arrowdown"], Keysym::Down),
    (&["arrowleft"], Keysym::Left),
    (&["arrowright"], Keysym::Right),
    (&["contextmenu"], Keysym::Menu),
    (&["printscreen"], Keysym::Print),
    (&["spacebar"], Keysym::space),
    (&["dash", "hyphen"], Keysym::minus),
];

pub struct Keyboard {
    /// The code of each symbol, and whether it needs Shift.
    codes: HashMap<Keysym, (Keycode, bool)>,
    /// Codes that have no symbol of their own, the one that was lent longest ago first.
    spare: VecDeque<Keycode>,
}

impl Keyboard {
    pub fn new(x: &RustConnection) -> Result<Self> {
        let (first, last) = (x.setup().min_keycode, x.setup().max_keycode);
        let map = x.get_keyboard_mapping(first, last - first + 1)?.reply()?;
        let keys = || (first..=last).zip(map.keysyms.chunks(map.keysyms_per_keycode.into()));
        let mut codes = HashMap::new();
        for shifted in [false, true] {
            for (code, symbols) in keys() {
                codes.entry(Keysym::new(symbols[usize::from(shifted)])).or_insert((code, shifted));
            }
        }
        // Toolkits take the lowest code for no key at all.
        let spare = keys().skip(1).filter(|(_, symbols)| symbols.iter().all(|symbol| *symbol == 0));
        Ok(Self { codes, spare: spare.map(|(code, _)| code).collect() })
    }

    pub fn has(&self, symbol: Keysym) -> bool {
        self.codes.contains_key(&symbol)
    }

    /// Puts a symbol that the keyboard lacks on a spare key.
    pub fn lend(&mut self, x: &RustConnection, symbol: Keysym) -> Result<()> {
        let code = self.spare.pop_front().context("the keyboard has no spare key")?;
        self.spare.push_back(code);
        x.change_keyboard_mapping(1, code, 2, &[symbol.raw(); 2])?.check()?;
        self.codes.retain(|_, (other, _)| *other != code);
        self.codes.insert(symbol, (code, false));
        Ok(())
    }

    /// The keys to press, in order, for symbols that it has.
    pub fn codes(&self, symbols: &[Keysym]) -> Vec<Keycode> {
        let mut codes = Vec::new();
        for (code, shifted) in symbols.iter().filter_map(|symbol| self.codes.get(symbol)) {
            let shift = self.codes.get(&Keysym::Shift_L).filter(|_| *shifted).map(|(shift, _)| *shift);
            for code in shift.into_iter().chain([*code]) {
                codes.extend((!codes.contains(&code)).then_some(code));
            }
        }
        codes
    }
}

/// The symbols of a combination such as `ctrl+shift+s` or `ctrl++`.
pub fn chord(text: &str) -> Result<Vec<Keysym>, Refusal> {
    let spelt = match text.strip_suffix('+') {
        Some(rest) if rest.is_empty() || rest.ends_with('+') => format!("{rest}plus"),
        _ => text.to_owned(),
    };
    let unknown = |name| Refusal(format!("there is no key `{name}`; write keys as in Return, F2, Page_Down or ctrl+s"));
    spelt.split('+').map(|name| named(name.trim()).ok_or_else(|| unknown(name))).collect()
}

/// Letter case and underscores do not count.
fn named(name: &str) -> Option<Keysym> {
    let lower = name.to_lowercase();
    if let [letter] = lower.chars().collect::<Vec<_>>()[..] {
        return typed(letter);
    }
    let plain = lower.replace('_', "");
    let alias = ALIASES.iter().find(|(names, _)| names.contains(&plain.as_str())).map(|(_, symbol)| *symbol);
    let is_named = |symbol: &Keysym| {
        let own = symbol.name().and_then(|own| own.strip_prefix("XK_"));
        own.is_some_and(|own| own.replace('_', "").eq_ignore_ascii_case(&plain))
    };
    alias.or_else(|| (0x20..=0x7e).chain(0xff00..=0xffff).map(Keysym::new).find(is_named))
}

/// The symbol that types a character.
pub fn typed(letter: char) -> Option<Keysym> {
    match letter {
        '\n' => Some(Keysym::Return),
        '\t' => Some(Keysym::Tab),
        _ => Some(Keysym::from_char(letter)).filter(|symbol| !letter.is_control() && *symbol != Keysym::NoSymbol),
    }
}

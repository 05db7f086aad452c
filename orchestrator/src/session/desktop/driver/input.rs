//! The mouse and the keyboard, by XTEST.

use std::time::{Duration, Instant};

use anyhow::Result;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{self, ConnectionExt as _};
use x11rb::protocol::xtest::ConnectionExt as _;
use xkeysym::Keysym;

use super::calm::{self, Patience};
use super::keys::{chord, typed};
use super::serve::{Driver, Refusal};
use crate::spec::action::Button;

const MAX_LETTERS: usize = 10_000;
/// Each line waits for the app, and the host gives up on an action that takes much longer than this.
const TYPING_LIMIT: Duration = Duration::from_secs(600);
/// Toolkits join two clicks that are nearer than this, in time and in pixels, into a double click.
const DOUBLE_CLICK: (Duration, u16) = (Duration::from_millis(550), 10);
/// The server waits this long before each press. Qt sees no double click in two that have the same millisecond.
const CLICK_DELAY_MS: u32 = 5;
/// A drag passes through points between those given, as many apps start one only after some movement.
const DRAG_STEPS: i32 = 4;

impl Driver {
    pub fn pointer(&self) -> Result<[i16; 2]> {
        let pointer = self.x.query_pointer(self.root)?.reply()?;
        Ok([pointer.root_x, pointer.root_y])
    }

    pub fn move_to(&mut self, [x, y]: [i16; 2]) -> Result<()> {
        self.x.xtest_fake_input(xproto::MOTION_NOTIFY_EVENT, 0, x11rb::CURRENT_TIME, self.root, x, y, 0)?;
        Ok(self.x.flush()?)
    }

    /// Not flushed, so that a press and its release reach the server together.
    pub fn send(&self, kind: u8, detail: u8) -> Result<()> {
        self.x.xtest_fake_input(kind, detail, x11rb::CURRENT_TIME, self.root, 0, 0, 0)?;
        Ok(())
    }

    /// Gets ready to press a button. An app may pick what is under the pointer only once it has seen it come.
    pub fn approach(&mut self, at: Option<[i16; 2]>) -> Result<()> {
        at.map(|at| self.move_to(at)).transpose()?;
        let pointer = self.x.query_pointer(self.root)?.reply()?;
        if self.windows.activate(&self.x, pointer.child)? || at.is_some() {
            calm::wait(self, Patience::PART)?;
        }
        let is_near = |[x, y]: [i16; 2]| x.abs_diff(pointer.root_x).max(y.abs_diff(pointer.root_y)) <= DOUBLE_CLICK.1;
        if let Some((time, _)) = self.last_click.filter(|(_, place)| is_near(*place)) {
            self.pause(DOUBLE_CLICK.0.saturating_sub(time.elapsed()))?;
        }
        self.last_click = Some((Instant::now(), [pointer.root_x, pointer.root_y]));
        Ok(())
    }

    pub fn click(&mut self, button: u8) -> Result<()> {
        self.x.xtest_fake_input(xproto::BUTTON_PRESS_EVENT, button, CLICK_DELAY_MS, self.root, 0, 0, 0)?;
        self.release(button)
    }

    pub fn release(&mut self, button: u8) -> Result<()> {
        self.send(xproto::BUTTON_RELEASE_EVENT, button)
    }

    pub fn release_buttons(&mut self) -> Result<()> {
        let all = [Button::Left, Button::Middle, Button::Right, Button::Back, Button::Forward];
        all.into_iter().try_for_each(|button| self.send(xproto::BUTTON_RELEASE_EVENT, code(Some(button))))
    }

    pub fn drag(&mut self, path: &[[i16; 2]], button: u8) -> Result<()> {
        self.approach(Some(path[0]))?;
        self.send(xproto::BUTTON_PRESS_EVENT, button)?;
        let steps = if path.len() == 2 { DRAG_STEPS } else { 1 };
        for (leg, step) in path.windows(2).flat_map(|leg| (1..=steps).map(move |step| (leg, step))) {
            let between = |axis: usize| leg[0][axis] + (i32::from(leg[1][axis] - leg[0][axis]) * step / steps) as i16;
            self.move_to([between(0), between(1)])?;
            calm::wait(self, Patience::PART)?;
        }
        self.release(button)
    }

    pub fn type_text(&mut self, text: &str) -> Result<()> {
        if text.chars().count() > MAX_LETTERS {
            return Err(Refusal(format!("type at most {MAX_LETTERS} characters at a time")).into());
        }
        let symbols =
            text.chars().map(|letter| typed(letter).ok_or_else(|| Refusal(format!("no key types {letter:?}"))));
        let (began, mut is_unsettled) = (Instant::now(), false);
        for (done, symbol) in symbols.collect::<Result<Vec<_>, _>>()?.into_iter().enumerate() {
            if began.elapsed() > TYPING_LIMIT {
                return Err(Refusal(format!("typing took too long, and stopped after {done} characters")).into());
            }
            // What follows Return or Tab may be meant for a field that is not there yet.
            if std::mem::replace(&mut is_unsettled, matches!(symbol, Keysym::Return | Keysym::Tab)) {
                calm::wait(self, Patience::ACTION)?;
            }
            self.pressing(&[symbol], |_| Ok(()))?;
        }
        Ok(())
    }

    pub fn holding(&mut self, keys: &Option<String>, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let symbols = keys.as_deref().filter(|keys| !keys.is_empty()).map(chord).transpose()?;
        self.pressing(&symbols.unwrap_or_default(), work)
    }

    pub fn pressing(&mut self, symbols: &[Keysym], work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        for symbol in symbols {
            if !self.keyboard.has(*symbol) {
                // The app must have read the keys before with the old map, and must read this one with the new.
                calm::wait(self, Patience::PART)?;
                self.keyboard.lend(&self.x, *symbol)?;
                calm::wait(self, Patience::PART)?;
            }
        }
        let codes = self.keyboard.codes(symbols);
        codes.iter().try_for_each(|code| self.send(xproto::KEY_PRESS_EVENT, *code))?;
        work(self)?;
        codes.iter().rev().try_for_each(|code| self.send(xproto::KEY_RELEASE_EVENT, *code))
    }
}

pub fn code(button: Option<Button>) -> u8 {
    match button.unwrap_or_default() {
        Button::Left => 1,
        Button::Middle => 2,
        Button::Right => 3,
        Button::Back => 8,
        Button::Forward => 9,
    }
}

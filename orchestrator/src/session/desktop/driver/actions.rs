//! Each action as input events. An action is checked whole before any of it is done.

use std::time::Duration;

use anyhow::Result;
use x11rb::protocol::xproto;

use super::calm::{self, Patience};
use super::input::code;
use super::keys::chord;
use super::serve::{Driver, Refusal};
use crate::session::desktop::protocol::{fit, picture_size};
use crate::spec::action::{Action, Direction, Point};

const MAX_REPEATS: u32 = 100;
const MAX_SECONDS: f64 = 60.0;

impl Driver {
    /// Gives the words and the picture of its result.
    pub fn act(&mut self, action: &Action, look: bool) -> Result<(String, Vec<u8>)> {
        let (screen, shown) = (self.screen.size, picture_size(self.screen.size));
        let (mut corner, mut size, mut picture) = ([0, 0], screen, look.then_some(shown));
        let mut text = "OK".to_owned();
        match action {
            Action::Screenshot {} => picture = Some(shown),
            Action::Zoom { region: [left, top, right, bottom] } => {
                let ([width, height], holds) =
                    (shown.map(i32::from), |low, high, most| 0 <= low && low < high && high <= most);
                if !holds(*left, *right, width) || !holds(*top, *bottom, height) {
                    let why =
                        format!("a region is [left, top, right, bottom], within the {width} by {height} screenshot");
                    return Err(Refusal(why).into());
                }
                let scaled = |point: Point| {
                    [0, 1].map(|axis| (point[axis] * i32::from(screen[axis]) / i32::from(shown[axis])) as u16)
                };
                let far = scaled([*right, *bottom]);
                corner = scaled([*left, *top]);
                size = [far[0] - corner[0], far[1] - corner[1]];
                picture = Some(fit(size, shown));
            }
            Action::Pointer {} => {
                let at = self.pointer()?;
                let [x, y] = [0, 1].map(|axis| i32::from(at[axis]) * i32::from(shown[axis]) / i32::from(screen[axis]));
                text = format!("X={x},Y={y}");
            }
            _ if self.app.check()?.is_some() => return Err(Refusal("the app has closed".into()).into()),
            _ => {
                self.input(action)?;
                if !calm::wait(self, Patience::ACTION)? {
                    text = "OK. The app is still busy.".into();
                }
            }
        }
        let Some(picture) = picture else { return Ok((text, Vec::new())) };
        self.screen.capture(&self.x)?;
        Ok((text, self.screen.png(corner, size, picture)?))
    }

    fn input(&mut self, action: &Action) -> Result<()> {
        match action {
            Action::Click { at, button, count, hold } => {
                let (at, count) = (at.map(|at| self.on_screen(at)).transpose()?, within("count", *count, 1, 3)?);
                self.holding(hold, |driver| {
                    driver.approach(at)?;
                    (0..count).try_for_each(|_| driver.click(code(*button)))
                })
            }
            Action::Move { at, hold } => {
                let at = self.on_screen(*at)?;
                self.holding(hold, |driver| driver.move_to(at))
            }
            Action::Drag { path, button, hold } => {
                within("the number of points", Some(path.len().try_into()?), 2, MAX_REPEATS)?;
                let path = path.iter().map(|at| self.on_screen(*at)).collect::<Result<Vec<_>, _>>()?;
                self.holding(hold, |driver| driver.drag(&path, code(*button)))
            }
            Action::Scroll { at, direction, amount, hold } => {
                let at = at.map(|at| self.on_screen(at)).transpose()?;
                let amount = within("amount", amount.or(Some(3)), 0, MAX_REPEATS)?;
                let wheel = match direction {
                    Direction::Up => 4,
                    Direction::Down => 5,
                    Direction::Left => 6,
                    Direction::Right => 7,
                };
                self.holding(hold, |driver| {
                    at.map(|at| driver.move_to(at)).transpose()?;
                    (0..amount).try_for_each(|_| driver.click(wheel))
                })
            }
            Action::Type { text } => self.type_text(&text.replace("\r\n", "\n")),
            Action::Key { keys, repeat, seconds } => {
                let chords = keys.split_whitespace().map(chord).collect::<Result<Vec<_>, _>>()?;
                within("the number of keys", Some(chords.len().try_into()?), 1, MAX_REPEATS)?;
                let (repeat, length) = (within("repeat", *repeat, 1, MAX_REPEATS)?, duration(seconds.unwrap_or(0.0))?);
                let presses = chords.len() * repeat as usize;
                let mut all = chords.iter().cycle().take(presses);
                let keep_down =
                    |driver: &mut Self| if length.is_zero() { Ok(()) } else { driver.pause(length / presses as u32) };
                all.try_for_each(|chord| self.pressing(chord, keep_down))
            }
            Action::Wait { seconds } => self.pause(duration(seconds.unwrap_or(1.0))?),
            Action::MouseButton { down: true, button } => {
                self.approach(None)?;
                self.send(xproto::BUTTON_PRESS_EVENT, code(*button))
            }
            Action::MouseButton { down: false, button } => self.release(code(*button)),
            Action::Screenshot {} | Action::Zoom { .. } | Action::Pointer {} => Ok(()),
        }
    }

    /// The screen's pixel in the middle of a screenshot's.
    fn on_screen(&self, at: Point) -> Result<[i16; 2], Refusal> {
        let (screen, shown) = (self.screen.size.map(i32::from), picture_size(self.screen.size).map(i32::from));
        if [0, 1].iter().any(|axis| !(0..shown[*axis]).contains(&at[*axis])) {
            return Err(Refusal(format!("{at:?} is outside the screenshot, which is {} by {}", shown[0], shown[1])));
        }
        Ok([0, 1].map(|axis| ((2 * at[axis] + 1) * screen[axis] / (2 * shown[axis])) as i16))
    }
}

/// An unset number is the least.
fn within(what: &str, number: Option<u32>, least: u32, most: u32) -> Result<u32, Refusal> {
    let number = Some(number.unwrap_or(least)).filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| Refusal(format!("{what} must be from {least} to {most}")))
}

fn duration(seconds: f64) -> Result<Duration, Refusal> {
    let length = Duration::try_from_secs_f64(seconds).ok().filter(|_| seconds <= MAX_SECONDS);
    length.ok_or_else(|| Refusal(format!("seconds must be from 0 to {MAX_SECONDS}")))
}

//! The least of a window manager: the first window fills the screen, the rest stay on it, and the newest has the keyboard.

use anyhow::Result;
use x11rb::connection::Connection;
use x11rb::errors::ReplyError;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{
    AtomEnum, ChangeWindowAttributesAux, ConfigureWindowAux, ConnectionExt, EventMask, InputFocus, StackMode, Window,
};
use x11rb::rust_connection::RustConnection;
use x11rb::wrapper::ConnectionExt as _;

x11rb::atom_manager! {
    Atoms: AtomsCookie { _NET_WM_NAME, _NET_WM_WINDOW_TYPE, _NET_WM_WINDOW_TYPE_NORMAL, }
}

pub struct Windows {
    /// Those that are shown, from the back to the front. Menus and tool tips are not among them.
    stack: Vec<Window>,
    main: Option<Window>,
    size: [u16; 2],
    atoms: Atoms,
}

impl Windows {
    pub fn manage(x: &RustConnection, root: Window, size: [u16; 2]) -> Result<Self> {
        let events = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
        x.change_window_attributes(root, &ChangeWindowAttributesAux::new().event_mask(events))?.check()?;
        Ok(Self { stack: Vec::new(), main: None, size, atoms: Atoms::new(x)?.reply()? })
    }

    /// Says whether there were any.
    pub fn handle_events(&mut self, x: &RustConnection) -> Result<bool> {
        let mut any = false;
        while let Some(event) = x.poll_for_event()? {
            any = true;
            // Any other error says that a window has gone meanwhile.
            if let Err(ReplyError::ConnectionError(error)) = self.handle(x, event) {
                return Err(error.into());
            }
        }
        x.flush()?;
        Ok(any)
    }

    /// After the app has been ended.
    pub fn forget(&mut self, x: &RustConnection) -> Result<()> {
        x.sync()?;
        self.handle_events(x)?;
        (self.stack, self.main) = (Vec::new(), None);
        Ok(())
    }

    fn handle(&mut self, x: &RustConnection, event: Event) -> Result<(), ReplyError> {
        match event {
            Event::MapRequest(request) => {
                let window = request.window;
                if self.main.is_none() && self.is_ordinary(x, window)? {
                    self.main = Some(window);
                }
                self.place(x, window, ConfigureWindowAux::new().stack_mode(StackMode::ABOVE))?;
                x.map_window(window)?;
                self.stack.retain(|other| *other != window);
                self.stack.push(window);
                self.focus(x, window)?;
            }
            Event::ConfigureRequest(request) => {
                let asked = ConfigureWindowAux::from_configure_request(&request).sibling(None).stack_mode(None);
                self.place(x, request.window, asked)?;
            }
            Event::UnmapNotify(gone) if self.stack.contains(&gone.window) => {
                self.stack.retain(|other| *other != gone.window);
                self.main.take_if(|main| *main == gone.window);
                self.stack.last().map(|front| self.focus(x, *front)).transpose()?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Not a dialog or a splash screen.
    fn is_ordinary(&self, x: &RustConnection, window: Window) -> Result<bool, ReplyError> {
        let first = |name: u32| -> Result<_, ReplyError> {
            let property = x.get_property(false, window, name, AtomEnum::ANY, 0, 1)?.reply()?;
            Ok(property.value32().and_then(|mut values| values.next()))
        };
        let kind = first(self.atoms._NET_WM_WINDOW_TYPE)?;
        Ok(first(AtomEnum::WM_TRANSIENT_FOR.into())?.is_none()
            && kind.is_none_or(|kind| kind == self.atoms._NET_WM_WINDOW_TYPE_NORMAL))
    }

    fn place(&self, x: &RustConnection, window: Window, asked: ConfigureWindowAux) -> Result<(), ReplyError> {
        let [across, down] = self.size.map(u32::from);
        let placed = if self.main == Some(window) {
            asked.x(0).y(0).width(across).height(down).border_width(0)
        } else {
            let now = x.get_geometry(window)?.reply()?;
            // A border of one pixel sets a dialog off from what is behind it.
            let width = asked.width.unwrap_or(now.width.into()).min(across - 2);
            let height = asked.height.unwrap_or(now.height.into()).min(down - 2);
            let left = asked.x.unwrap_or(now.x.into()).clamp(0, (across - 2 - width) as i32);
            let top = asked.y.unwrap_or(now.y.into()).clamp(0, (down - 2 - height) as i32);
            asked.x(left).y(top).width(width).height(height).border_width(1)
        };
        x.configure_window(window, &placed)?;
        Ok(())
    }

    fn focus(&self, x: &RustConnection, window: Window) -> Result<(), ReplyError> {
        x.set_input_focus(InputFocus::POINTER_ROOT, window, x11rb::CURRENT_TIME)?;
        Ok(())
    }

    /// Gives the keyboard to a window that is about to be clicked. Says whether another had it.
    pub fn activate(&self, x: &RustConnection, window: Window) -> Result<bool> {
        let changes =
            self.stack.len() > 1 && self.stack.contains(&window) && x.get_input_focus()?.reply()?.focus != window;
        changes.then(|| self.focus(x, window)).transpose()?;
        Ok(changes)
    }

    /// From the back to the front.
    pub fn titles(&self, x: &RustConnection) -> Vec<String> {
        let title = |window: &Window| {
            [self.atoms._NET_WM_NAME, AtomEnum::WM_NAME.into()].into_iter().find_map(|name| {
                let text = x.get_property(false, *window, name, AtomEnum::ANY, 0, 256).ok()?.reply().ok()?.value;
                (!text.is_empty()).then(|| String::from_utf8_lossy(&text).into_owned())
            })
        };
        self.stack.iter().map(|window| title(window).unwrap_or_default()).collect()
    }
}

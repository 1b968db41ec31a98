//! Headless Chromium, driven with real mouse and key events through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Runs before a page does. Keeps what each canvas last wrote, and the smallest size of any such text.
const WATCH_TEXT: &str = "
    window.smallestText = Infinity;
    const pen = CanvasRenderingContext2D.prototype, { fillText } = pen, { getContext } = HTMLCanvasElement.prototype;
    HTMLCanvasElement.prototype.getContext = function (kind) { this.written = []; return getContext.call(this, kind); };
    pen.fillText = function (text, x, y) {
        this.canvas.written.push(text);
        smallestText = Math.min(smallestText, parseFloat(this.font.match(/[0-9.]+px/)) * this.getTransform().a);
        fillText.call(this, text, x, y);
    };";

/// The elements whose content does not fit. Names in rows and the command end in an ellipsis and have a tooltip, and
/// long tables and names scroll down.
const CUT_OFF: &str = "[...document.querySelectorAll('html, body *')].filter((it) =>
    it.clientWidth > 0 && !it.matches('td.text, button.item b, #command, .budget *, input, select, #tip')
    && (it.scrollWidth > it.clientWidth + 1 || it.matches('.card, aside') && it.scrollHeight > it.clientHeight + 1)
).map((it) => it.outerHTML.slice(0, 100))";

/// Its window has 1280 by 720 pixels.
pub struct Browser {
    address: String,
    chromium: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    /// Uncaught exceptions, and every address that was requested.
    errors: Vec<String>,
    requests: Vec<String>,
    _profile: TempDir,
}

impl Browser {
    pub fn open(page: &Path) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut chromium = Command::new("sh")
            // The pipe is descriptors 3 and 4.
            .args(["-c", r#"exec timeout 300 chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#, "sh"])
            .args(["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"])
            .args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"])
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let replies = BufReader::new(chromium.stdout.take().unwrap());
        let ((errors, requests), address) = (Default::default(), format!("file://{}", page.display()));
        let mut browser =
            Self { address, chromium, replies, session: None, calls: 0, errors, requests, _profile: profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session =
            Some(browser.call("Target.attachToTarget", json!({"targetId": tab, "flatten": true}))["sessionId"].take());
        for domain in ["Runtime", "Network", "Page"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        let window = json!({"width": 1280, "height": 720, "deviceScaleFactor": 1, "mobile": false});
        browser.call("Emulation.setDeviceMetricsOverride", window);
        browser.call("Page.addScriptToEvaluateOnNewDocument", json!({"source": format!("{{{WATCH_TEXT}}}")}));
        browser.visit("");
        browser
    }

    /// Loads the page afresh, with this after the `#` of its address.
    pub fn visit(&mut self, fragment: &str) {
        for url in ["about:blank".to_owned(), format!("{}#{fragment}", self.address)] {
            self.call("Page.navigate", json!({"url": url}));
            self.evaluate("document.readyState == 'complete' || new Promise((done) => addEventListener('load', done))");
        }
    }

    /// What follows the `#`, once the page has had time to write it.
    pub fn address(&mut self) -> String {
        let fragment = self.evaluate("new Promise((done) => setTimeout(done, 400)).then(() => location.hash.slice(1))");
        fragment.as_str().unwrap().to_owned()
    }

    pub fn turn_dark(&mut self) {
        self.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]}),
        );
        self.evaluate("0");
    }

    /// No script has failed, nothing was fetched or became markup, and all that is shown can be read.
    #[track_caller]
    pub fn assert_sound(&mut self) {
        assert_eq!(self.evaluate(CUT_OFF), json!([]));
        assert_eq!(self.evaluate("[document.images.length, smallestText >= 11]"), json!([0, true]));
        assert_eq!(self.errors, [""; 0]);
        assert!(self.requests.iter().all(|url| url.contains(&self.address)), "{:?}", self.requests);
    }

    /// The value of a JavaScript expression, once what is pending has been drawn.
    pub fn evaluate(&mut self, expression: &str) -> Value {
        let drawn = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))";
        let call = json!({"expression": format!("{drawn}.then(() => {expression})"), "awaitPromise": true, "returnByValue": true});
        let mut reply = self.call("Runtime.evaluate", call);
        assert!(reply.get("exceptionDetails").is_none(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.evaluate(&format!("document.querySelector({selector:?}).innerText")).as_str().unwrap().to_owned()
    }

    /// The texts on a canvas, in the order in which they were drawn.
    pub fn drawn_text(&mut self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.evaluate(&format!("document.querySelector({selector:?}).written"))).unwrap()
    }

    pub fn click(&mut self, selector: &str) {
        self.click_in(selector, "[box.width / 2, box.height / 2]");
    }

    /// Clicks in the midst of the pixels of a canvas that have the colour of this variable of the style.
    pub fn click_colour(&mut self, selector: &str, tone: &str) {
        let offset = format!(
            "(() => {{ const {{ data, width }} = target.getContext('2d').getImageData(0, 0, target.width, target.height);
                const wanted = parseInt(getComputedStyle(target).getPropertyValue('--{tone}').slice(1), 16), found = [];
                for (let at = 0; at < data.length; at += 4) {{
                    if ((data[at] << 16 | data[at + 1] << 8 | data[at + 2]) == wanted) found.push(at / 4);
                }}
                const pixel = found[found.length >> 1];
                return [pixel % width, Math.floor(pixel / width)]; }})()"
        );
        self.click_in(selector, &offset);
    }

    /// Clicks at `offset`, a JavaScript pair, from the element's corner.
    fn click_in(&mut self, selector: &str, offset: &str) {
        let point = self.evaluate(&format!(
            "{{ const target = document.querySelector({selector:?});
                target.scrollIntoView({{ block: 'nearest' }});
                const box = target.getBoundingClientRect(), [x, y] = {offset};
                return [box.x + x, box.y + y]; }}"
        ));
        for kind in ["mouseMoved", "mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": point[0], "y": point[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            _ => (0, ""),
        };
        let event = json!({"type": "keyDown", "key": key, "windowsVirtualKeyCode": code, "text": text});
        self.call("Input.dispatchKeyEvent", event);
    }

    /// Presses Tab until the element with this id has the focus.
    pub fn tab_to(&mut self, id: &str) {
        let mut arrives = || {
            self.press("Tab");
            self.evaluate("document.activeElement.id") == id
        };
        assert!((0..100).any(|_| arrives()), "the keyboard cannot reach #{id}");
    }

    /// Shows one of the page's views, by keyboard.
    pub fn open_tab(&mut self, view: &str) {
        self.tab_to(&format!("tab-{view}"));
        self.press("Enter");
    }

    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        let _ = write!(self.chromium.stdin.as_ref().unwrap(), "{call}\0");
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert!(bytes.pop().is_some(), "Chromium did not answer; scripts/setup installs it");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            match message["method"].as_str() {
                Some("Runtime.exceptionThrown") => self.errors.push(message.to_string()),
                Some("Network.requestWillBeSent") => {
                    self.requests.push(message["params"]["request"]["url"].to_string())
                }
                _ if message["id"] == self.calls => {
                    assert!(message.get("error").is_none(), "{method}: {message}");
                    return message["result"].take();
                }
                _ => {}
            }
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium quits when its pipe closes.
        drop(self.chromium.stdin.take());
        let _ = self.chromium.wait();
    }
}

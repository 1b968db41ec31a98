//! Headless Chromium, driven with real mouse and key events through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Browser {
    chromium: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    /// Uncaught exceptions, and every address that was requested.
    pub errors: Vec<String>,
    pub requests: Vec<String>,
    _profile: TempDir,
}

impl Browser {
    pub fn open(page: &Path) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut chromium = Command::new("sh")
            // The pipe is descriptors 3 and 4.
            .args(["-c", r#"exec timeout 300 chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#, "sh"])
            .args(["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe", "--window-size=1440,1600"])
            .args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"])
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let replies = BufReader::new(chromium.stdout.take().unwrap());
        let (errors, requests) = Default::default();
        let mut browser = Self { chromium, replies, session: None, calls: 0, errors, requests, _profile: profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session =
            Some(browser.call("Target.attachToTarget", json!({"targetId": tab, "flatten": true}))["sessionId"].take());
        for domain in ["Runtime", "Network", "Page"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        browser.evaluate("document.readyState == 'complete' || new Promise((done) => addEventListener('load', done))");
        browser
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

    pub fn click(&mut self, selector: &str) {
        self.click_in(selector, "[box.width / 2, box.height / 2]");
    }

    /// Clicks at `offset`, a JavaScript pair, from the element's corner.
    pub fn click_in(&mut self, selector: &str, offset: &str) {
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
        self.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": key}));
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

// Runs the WebAssembly trace_processor in the given folder, with its RPC messages on the standard streams.
const fs = require('fs');
const path = require('path');
const vm = require('vm');

const folder = process.argv[2];

// The engine is a web worker, so it gets the few globals that one has.
class FileRequest {
  open(_, url) {
    this.url = url;
  }
  send() {
    this.status = 200;
    this.response = new Uint8Array(fs.readFileSync(path.join(folder, path.basename(this.url)))).buffer;
  }
}
Object.assign(globalThis, {
  self: globalThis,
  WorkerGlobalScope: function () {},
  location: { href: 'file:///' },
  XMLHttpRequest: FileRequest,
});
console.log = console.error;
const engine = fs.readFileSync(path.join(folder, 'engine_bundle.js'), 'utf8');
vm.runInThisContext(`(function (process) {${engine}\n})`)(undefined);

const port = { postMessage: (bytes) => process.stdout.write(Buffer.from(bytes)) };
setTimeout(() => {
  self.onmessage({ data: port });
  port.onmessage({ data: new Uint8Array(fs.readFileSync(0)) });
});

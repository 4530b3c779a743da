// Runs the WebAssembly build of Perfetto's trace processor, which expects a browser's worker, under Node.js.
// Usage: node trace_processor.cjs FOLDER < requests > replies, both in the processor's RPC protocol.
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const read = (name) => fs.readFileSync(path.join(process.argv[2], name));

class XMLHttpRequest {
  open(method, name) {
    this.response = read(name);
  }
  send() {}
}

const self = { location: { href: "file:///" } };
const worker = { self, XMLHttpRequest, WorkerGlobalScope: {}, console: new console.Console(process.stderr) };
vm.runInNewContext(read("engine_bundle.js").toString(), {
  ...worker,
  ...{ URL, TextDecoder, Uint8Array, performance, crypto: require("node:crypto").webcrypto, setTimeout },
});

const port = { postMessage: (reply) => process.stdout.write(reply) };
self.onmessage({ data: port });
setImmediate(() => port.onmessage({ data: fs.readFileSync(0) }));

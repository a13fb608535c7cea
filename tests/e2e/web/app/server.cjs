// A small application with a real backend and store: notes, kept in a file.
"use strict";
const fs = require("node:fs");
const http = require("node:http");

const STORE = "notes.json";

/** @returns {string[]} */
const load = () => (fs.existsSync(STORE) ? JSON.parse(fs.readFileSync(STORE, "utf8")) : []);

/** @param {string[]} notes */
const save = (notes) => fs.writeFileSync(STORE, JSON.stringify(notes));

const server = http.createServer(async (request, response) => {
  if (request.url !== "/api/notes") {
    response.writeHead(200, { "content-type": "text/html" }).end(fs.readFileSync("index.html"));
    return;
  }
  const notes = load();
  if (request.method === "POST") {
    let text = "";
    for await (const chunk of request) text += chunk;
    notes.push(text);
    save(notes);
  }
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(notes));
});
server.listen(Number(process.env.PORT), "127.0.0.1");

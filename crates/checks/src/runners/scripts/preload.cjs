// Runs at the start of every Node process of a check. Deno loads it too, and would refuse what the rest does.
"use strict";
if (!("Deno" in globalThis)) require("./attach.cjs");

// Usage: node check.mjs NODE_MODULES CHROMIUM
//
// Opens timeline.json and stacks.folded, from the current directory, in real
// viewers.  scripts/test-viewers runs this.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {pathToFileURL} from 'node:url';

const [modules, executablePath] = process.argv.slice(2);
const urlOf = file => pathToFileURL(path.join(modules, file)).href;
const readEvents = () => JSON.parse(fs.readFileSync('timeline.json', 'utf8')).traceEvents;
const isSlice = event => event.ph === 'X';

async function checkDevTools() {
  // The parser is written for browsers, and this gives Node.js what it lacks.
  await import(urlOf('@paulirish/trace_engine/analyze-trace.mjs'));
  const {TraceModel} = await import(urlOf('@paulirish/trace_engine/models/trace/trace.js'));
  const model = TraceModel.Model.createWithAllHandlers();
  const events = readEvents();

  await model.parse(events);
  const {Renderer, Flows} = model.parsedTrace().data;
  const threads = [...Renderer.processes.values()].flatMap(({threads}) => [...threads.values()]);
  assert.equal(threads.filter(({name}) => name === 'client backend').length,
               events.filter(({name}) => name === 'thread_name').length);

  const slices = events.filter(isSlice);
  for (const slice of slices) {
    const node = Renderer.entryToNode.get(slice);

    assert.ok(node, `${slice.name} at ${slice.ts} is on no track`);
    if (slice.cat === 'wait' && slice.args.queryid)
      assert.equal(node.parent?.entry.args.queryid, slice.args.queryid);
    if (slice.cat === 'statement' || slice.args.state?.startsWith('idle'))
      assert.equal(node.parent, null);
  }

  const arrows = events.filter(({ph}) => ph === 's').length;
  assert.ok(arrows > 0);
  assert.equal(Flows.flows.length, arrows);
  for (const [tail, head] of Flows.flows)
    assert.deepEqual([tail.args.sleeper_pid, head.args.waker_pid], [head.pid, tail.pid]);
  console.log(`DevTools: ${threads.length} tracks, ${slices.length} slices, ${arrows} arrows`);
}

// speedscope mends what does not nest, and tells only the console.
async function inSpeedscope(browser, file, height, look) {
  const page = await browser.newPage({viewport: {width: 1200, height}});
  const complaints = [];

  page.on('pageerror', error => complaints.push(error.message));
  page.on('console', message => {
    if (['warning', 'error'].includes(message.type()) && !message.text().includes('GL Driver'))
      complaints.push(message.text());
  });
  page.setDefaultTimeout(15000);
  await page.goto(urlOf('speedscope/dist/release/index.html'));
  await page.setInputFiles('input[type=file]', file);
  await page.getByText('Export').waitFor();
  await look(page);
  assert.deepEqual(complaints, []);
  console.log(`speedscope: ${file}`);
}

// It draws on a canvas and animates, so there is no element to wait for.
async function screenshot(page, file) {
  await page.waitForTimeout(1000);
  await page.screenshot({path: file});
}

async function expectInTable(page, name) {
  await page.getByText('Sandwich').click();
  await page.getByText(name).first().waitFor();
}

async function lookAtTimeline(page) {
  // The first track is the connection with which pgbench looks at its tables.
  await page.keyboard.press('n');
  await page.waitForTimeout(500);
  for (let step = 0; step < 4; step++) {
    await page.keyboard.press('+');
    await page.waitForTimeout(200);
  }
  await screenshot(page, 'timeline.png');
  await expectInTable(page, 'Lock:transactionid');
}

async function lookAtStacks(page) {
  await page.getByText('Left Heavy').click();
  await screenshot(page, 'stacks.png');
  await expectInTable(page, 'Lock:transactionid');
}

await checkDevTools();

const {chromium} = await import(urlOf('playwright-core/index.mjs'));
const browser = await chromium.launch({executablePath, args: ['--disable-quic']});
try {
  await inSpeedscope(browser, 'timeline.json', 200, lookAtTimeline);
  await inSpeedscope(browser, 'stacks.folded', 700, lookAtStacks);
} finally {
  await browser.close();
}
console.log('3 passed, 0 failed');

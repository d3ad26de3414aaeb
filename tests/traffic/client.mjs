// Calls the proxy at the base URL in argv with Node's own fetch, and prints what an application would see.
const [baseUrl, bodyText] = process.argv.slice(2);
const body = JSON.parse(bodyText);

const post = (fields, signal) =>
  fetch(`${baseUrl}/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json", authorization: "Bearer sk-from-node-0123456789" },
    body: JSON.stringify({ ...body, ...fields }),
    signal,
  });

async function whole() {
  const response = await post({});
  const data = await response.json();
  return [response.status, response.ok ? data.choices[0].message.content : data.error.message];
}

async function streamed() {
  const text = await (await post({ stream: true })).text();
  const events = text.split("\n\n").filter((event) => event.startsWith("data: {"));
  return events.map((event) => JSON.parse(event.slice(6)).choices[0].delta.content ?? "").join("");
}

async function disconnected() {
  const controller = new AbortController();
  const response = await post({ stream: true, response_format: undefined }, controller.signal);
  await response.body.getReader().read();
  controller.abort();
  return "disconnected";
}

const broken = () => streamed().catch((error) => error.name);

const seen = [];
for (const call of [whole, streamed, whole, broken, disconnected]) seen.push(await call());
console.log(JSON.stringify(seen));

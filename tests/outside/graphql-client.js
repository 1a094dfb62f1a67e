// Audits a GraphQL endpoint with graphql-http, builds its schema with graphql-js, and validates queries against that.
//
//   graphql-client.js URL QUERY…

import { buildClientSchema, getIntrospectionQuery, parse, printSchema, validate, validateSchema } from "graphql";
import { auditServer } from "graphql-http";

const [url, ...queries] = process.argv.slice(2);
const audits = await auditServer({ url });
const failed = audits.flatMap((audit) => (audit.status === "ok" ? [] : [`${audit.name}: ${audit.reason}`]));

const options = { specifiedByUrl: true, directiveIsRepeatable: true, schemaDescription: true, inputValueDeprecation: true };
const response = await fetch(url, {
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify({ query: getIntrospectionQuery(options) }),
});
const schema = buildClientSchema((await response.json()).data);
const invalid = [...validateSchema(schema), ...queries.flatMap((query) => validate(schema, parse(query)))].map(String);

console.log(JSON.stringify({ audits: audits.length, failed, invalid, sdl: printSchema(schema) }));

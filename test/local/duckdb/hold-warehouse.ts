// Opens the warehouse file, leaves one job of each kind finished or running, says so, and waits to be killed.
import { openLocalWarehouse } from '../../../lib/local/warehouse.ts';

const warehouse = await openLocalWarehouse({ path: process.argv[2] });
const start = (id: string, sql: string) => warehouse.start(id, { kind: 'query', sql, labels: {}, timeoutMs: 60_000 });
const endless =
  'WITH r AS (SELECT * FROM UNNEST(GENERATE_ARRAY(1, 99999)) n) SELECT MAX(a.n ^ b.n ^ c.n) n FROM r a, r b, r c';

await warehouse.query('CREATE TABLE d.log (job STRING)');
await start('done', "INSERT d.log VALUES ('done')");
await warehouse.wait('done', 60_000);
await start('statement', `CREATE TABLE d.big AS ${endless}`);
await start('script', `INSERT d.log VALUES ('script'); CREATE TEMP TABLE t AS ${endless}`);
while ((await warehouse.countRows('d.log'))! < 2);
console.log('ready');

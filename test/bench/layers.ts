// SELECTs in 20 layers. Each has a CTE, joins up to three of the layer before, aggregates, and gives 12 columns.
import { Random } from '../simulator/random.ts';

const LAYERS = 20;

/** Of every source and every job. */
export const COLUMNS = Object.entries({
  id: 'INT64',
  day: 'DATE',
  region: 'STRING',
  product: 'STRING',
  amount: 'NUMERIC',
  quantity: 'INT64',
  discount: 'FLOAT64',
  is_member: 'BOOL',
  updated_at: 'TIMESTAMP',
  orders: 'INT64',
  tier: 'STRING',
  score: 'FLOAT64',
});

function selectOf(n: number, [first, ...others]: string[]) {
  const joins = others.map((table, at) => `  LEFT JOIN ${table} AS j${at} ON j${at}.id = t.id\n`).join('');
  const amounts = others.map((_, at) => ` + IFNULL(j${at}.amount, 0)`).join('');
  return `-- Totals, step ${n}.
WITH joined AS (
  SELECT t.id, t.day, t.region, t.product, t.amount${amounts} AS amount,
    t.quantity, t.discount, t.is_member, t.updated_at, t.score
  FROM ${first} AS t
${joins}  WHERE t.quantity > ${n}
)
SELECT id, day, region, UPPER(product) AS product,
  SUM(amount) AS amount,
  SUM(quantity) AS quantity,
  AVG(discount) AS discount,
  LOGICAL_OR(is_member) AS is_member,
  MAX(updated_at) AS updated_at,
  COUNT(*) AS orders,
  CASE WHEN SUM(amount) > 1000 THEN 'gold' ELSE 'plain' END AS tier,
  ROUND(MAX(score) * 0.9, 2) AS score
FROM joined
GROUP BY id, day, region, product
`;
}

/** Those of the first layer each read a source. One in four has a check. */
export function layeredJobs(count: number) {
  const random = new Random(count);
  const width = count / LAYERS;
  return Array.from({ length: count }, (_, n) => {
    const layer = Math.floor(n / width);
    const picks = Array.from({ length: layer === 0 ? 0 : random.between(1, 3) }, () => random.between(0, width - 1));
    const parents = [...new Set(picks)].map((pick) => `t${(layer - 1) * width + pick}`);
    const source = layer === 0 ? `raw.source_${n}` : undefined;
    const sql = (nameOf = (parent: string) => `layer_${layer - 1}.${parent}`) =>
      selectOf(n, source ? [source] : parents.map(nameOf));
    return { dataset: `layer_${layer}`, name: `t${n}`, source, sql, checked: n % 4 === 0 };
  });
}

export function layeredFiles(count: number): Record<string, string> {
  const jobs = layeredJobs(count);
  const columns = COLUMNS.map((column) => column.join(' ')).join(', ');
  const files = jobs.map(({ dataset, name, sql, checked }) => [
    `pipelines/big/${dataset}/${name}.sql`,
    (checked ? '/* noroshi\nchecks: {not_null: [id]}\n*/\n' : '') + sql(),
  ]);
  return {
    'pipelines/big/pipeline.yaml': 'timezone: Asia/Tokyo\nsources: [../../sources]',
    'sources/raw.sql': jobs.flatMap(({ source }) => (source ? `CREATE TABLE ${source} (${columns});\n` : [])).join(''),
    ...Object.fromEntries(files),
  };
}

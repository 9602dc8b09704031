import { posix } from 'node:path';
import { type Place, UserError } from '../user-error.ts';
import { listOf, pipelineSchema, type PipelineSettings } from './schemas.ts';
import { CONFIG_FILE, type PipelineFiles, shownPath, textOf } from './files.ts';
import { type Locator, readYaml } from './yaml.ts';

export interface Config {
  settings: PipelineSettings;
  placeOf: Locator;
  /** The file that a key came from. */
  pathOf(...path: PropertyKey[]): string;
  /** Each file, with those that it includes before it. */
  layers: Layer[];
}

interface Layer {
  path: string;
  settings: PipelineSettings;
  placeOf: Locator;
}

function addLayers(source: PipelineFiles, path: string, layers: Layer[], includers: string[], from: Place): void {
  if (includers.includes(path)) {
    throw new UserError(
      `These files include each other: ${[...includers, path].join(' -> ')}. Take one \`include:\` out.`,
      from,
    );
  }
  if (layers.some((layer) => layer.path === path)) return;
  const text = textOf(source, path);
  const file = shownPath(source, path);
  if (text === undefined)
    throw new UserError(`${file} does not exist. An include is relative to the file that names it.`, from);
  const { value: settings, placeOf } = readYaml(text, pipelineSchema, file);
  listOf(settings.include).forEach((included, index) => {
    addLayers(
      source,
      posix.join(posix.dirname(path), included),
      layers,
      [...includers, path],
      placeOf('include', index),
    );
  });
  layers.push({ path, settings, placeOf });
}

const MERGED_BY_KEY = ['vars', 'labels', 'ingest', 'containers'] as const;

export function readConfig(source: PipelineFiles): Config {
  const layers: Layer[] = [];
  if (source.configured) addLayers(source, CONFIG_FILE, layers, [], { file: shownPath(source, CONFIG_FILE) });
  const all = layers.map(({ settings }) => settings);
  const settings: PipelineSettings = Object.assign({}, ...all, {
    exclude: all.flatMap(({ exclude }) => listOf(exclude)),
  });
  for (const key of MERGED_BY_KEY) settings[key] = Object.assign({}, ...all.map((layer) => layer[key]));
  const layerOf = ([key, name]: PropertyKey[]): Layer | undefined =>
    layers.findLast((layer) => {
      const value = layer.settings[key as keyof PipelineSettings];
      const byKey = name !== undefined && MERGED_BY_KEY.some((merged) => merged === key);
      return value !== undefined && (!byKey || Object.hasOwn(value as object, name));
    }) ?? layers.at(-1);
  return {
    settings,
    placeOf: (...path) => layerOf(path)?.placeOf(...path) ?? { file: source.folder },
    pathOf: (...path) => layerOf(path)?.path ?? CONFIG_FILE,
    layers,
  };
}

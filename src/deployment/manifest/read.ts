import { manifestProblems } from '../../core/manifest/check.js';
import type { Manifest } from '../../core/manifest/schema.js';
import { YamlFile } from '../../os/yaml-file.js';

/** Reads a manifest whose form is right and whose names resolve. */
export function readManifest(path: string): { manifest: Manifest; file: YamlFile } {
  const file = new YamlFile(path);
  file.refuse(manifestProblems(file.value));
  return { manifest: file.value as Manifest, file };
}

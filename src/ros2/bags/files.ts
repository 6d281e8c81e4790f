import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { InterlockError } from '../../core/errors.js';
import { YamlFile } from '../../os/yaml-file.js';
import { BAG_FILE_NAME, METADATA_FILE_NAME } from './formats.js';

const COMPRESSED = /\.zstd?$/i;
/** `run_2.db3` is part 2 of the recording `run`. */
const PART = /^(.*)_(\d+)\.\w+$/;
const REINDEX = 'To replay the files that are there, run `ros2 bag reindex` on the folder';

type Metadata = { rosbag2_bagfile_information?: { relative_file_paths?: unknown } };

/** The files of a bag, in the order recorded. The path is one of them, their folder, or its metadata.yaml. */
export function filesOf(path: string): string[] {
  if (basename(path) === METADATA_FILE_NAME) return listedFiles(dirname(path));
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  return existsSync(join(path, METADATA_FILE_NAME)) ? listedFiles(path) : unlistedFiles(path);
}

function listedFiles(folder: string): string[] {
  const metadata = new YamlFile(join(folder, METADATA_FILE_NAME));
  const refusal = (problem: string): InterlockError =>
    new InterlockError('unreadable', `${metadata.file} ${problem}. ${REINDEX}`);
  const listed = (metadata.value as Metadata).rosbag2_bagfile_information?.relative_file_paths;
  if (!Array.isArray(listed) || listed.length === 0) throw refusal('lists no relative_file_paths');

  const paths = listed.map(String);
  const names = new Set(paths.map((path) => uncompressedName(basename(path))));
  const recordings = new Set([...names].map(recordingOf));
  const leftOut = bagFilesIn(folder).find((name) => {
    return recordings.has(recordingOf(name)) && !names.has(uncompressedName(name));
  });
  if (leftOut) throw refusal(`does not list ${leftOut}`);

  const files = paths.map((path) => {
    // Old versions of rosbag2 put the folder's name in the path. A user may have run `zstd -d` on the file.
    const places = [join(folder, basename(path)), resolve(folder, path)];
    const file = [...places, ...places.map(uncompressedName)].find(existsSync);
    if (!file) throw refusal(`lists ${path}, which is missing`);
    return file;
  });
  return [...new Set(files)];
}

/** A recorder that is killed writes no metadata.yaml. */
function unlistedFiles(folder: string): string[] {
  const found = new Set(bagFilesIn(folder));
  // `ros2 bag play` leaves a decompressed copy beside each compressed file.
  const names = [...found].filter((name) => !COMPRESSED.test(name) || !found.has(uncompressedName(name)));
  if (names.length === 0) {
    throw new InterlockError('unreadable', `${folder} holds no .mcap or .db3 file. Give the folder of one recording`);
  }
  const nextPart = new Map<string, number>();
  for (const name of names) {
    const recording = recordingOf(name);
    const part = Number(PART.exec(uncompressedName(name))?.[2]);
    const expected = nextPart.get(recording);
    if (expected !== undefined && part > expected) {
      throw new InterlockError('unreadable', `${folder}: ${recording}_${expected} is missing. ${REINDEX}`);
    }
    if (part === (expected ?? 0)) nextPart.set(recording, part + 1);
  }
  return names.map((name) => join(folder, name));
}

/** Sorted so that part 10 follows part 9. Hidden files, such as those that macOS adds, are left out. */
function bagFilesIn(folder: string): string[] {
  return readdirSync(folder)
    .filter((name) => BAG_FILE_NAME.test(name) && !name.startsWith('.'))
    .sort(new Intl.Collator('en', { numeric: true }).compare);
}

const uncompressedName = (name: string): string => name.replace(COMPRESSED, '');
const recordingOf = (name: string): string => uncompressedName(name).replace(PART, '$1');

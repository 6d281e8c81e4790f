/** The bytes with which each format starts. */
const MAGIC = {
  mcap: Buffer.from('\x89MCAP0\r\n', 'latin1'),
  sqlite3: Buffer.from('SQLite format 3\0', 'latin1'),
  zstd: Buffer.from([0x28, 0xb5, 0x2f, 0xfd]),
};

export type FileFormat = keyof typeof MAGIC;

/** The names that rosbag2 gives its files. */
export const BAG_FILE_NAME = /\.(mcap|db3)(\.zstd?)?$/i;
export const METADATA_FILE_NAME = 'metadata.yaml';

export function startsAs(format: FileFormat, bytes: Uint8Array): boolean {
  return MAGIC[format].equals(bytes.subarray(0, MAGIC[format].length));
}

/** The format of a file, by the first of its pieces. */
export function formatOf([start]: Iterable<Uint8Array>): FileFormat | undefined {
  return start && (Object.keys(MAGIC) as FileFormat[]).find((format) => startsAs(format, start));
}

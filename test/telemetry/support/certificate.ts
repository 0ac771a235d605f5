import { generateKeyPairSync, sign, X509Certificate } from "node:crypto";

function der(tag, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const { length } = body;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

const sequence = (...parts) => der(0x30, ...parts);

/** A self-signed certificate for 127.0.0.1, because Azure Monitor's exporter speaks only HTTPS. */
export function loopbackCertificate() {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const algorithm = sequence(der(6, [43, 101, 112]));
  const name = sequence(der(0x31, sequence(der(6, [85, 4, 3]), der(12, "collector"))));
  const alternativeName = sequence(der(6, [85, 29, 17]), der(4, sequence(der(0x87, [127, 0, 0, 1]))));
  const body = sequence(
    der(0xa0, der(2, [2])),
    der(2, [1]),
    algorithm,
    name,
    sequence(der(23, "200101000000Z"), der(24, "99991231235959Z")),
    name,
    publicKey.export({ type: "spki", format: "der" }),
    der(0xa3, sequence(alternativeName)),
  );
  return {
    key: privateKey.export({ type: "pkcs8", format: "pem" }),
    cert: new X509Certificate(sequence(body, algorithm, der(3, [0], sign(null, body, privateKey)))).toString(),
  };
}

// Where things are. The page's own address gives them all, so it works under any path of a proxy.

const folder = new URL(".", location.href);
const last = location.pathname.slice(folder.pathname.length);

/** Only escapes of ASCII can be part of a name, and unlike the others they always decode. */
const typed = last.replace(/%[0-7][0-9a-f]/gi, decodeURIComponent);

export const world = typed === "" || typed === "index.html" ? "main" : typed.toLowerCase();
export const socketUrl = `${folder.href.replace(/^http/, "ws")}${world}?chat=v2`;
export const mapUrl = `${folder.href}-/tiles/${world}/`;

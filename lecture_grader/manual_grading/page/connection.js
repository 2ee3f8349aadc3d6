// The WebSocket client. protocol.py documents the messages.

const CONNECT_TIMEOUT_MS = 10_000;
const LOOPBACK_HOSTS = ["127.0.0.1", "localhost"];

export class Connection {
  #socket;
  #resolversByRequestId = new Map();
  #requestCount = 0;
  onStatus = () => {};

  // Resolve to a connection to the server at `pageUrl`, or to null if that fails.
  static open(pageUrl) {
    const socketUrl = new URL("socket", pageUrl);
    socketUrl.protocol = socketUrl.protocol.replace("http", "ws");
    socketUrl.searchParams.set("token", pageUrl.searchParams.get("token") ?? "");
    const socket = new WebSocket(socketUrl);
    const timer = setTimeout(() => socket.close(), CONNECT_TIMEOUT_MS);
    return new Promise((resolve) => {
      socket.onclose = () => resolve(null);
      socket.onmessage = ({ data }) => resolve(new Connection(socket, JSON.parse(data)));
    }).finally(() => clearTimeout(timer));
  }

  constructor(socket, { directoryId }) {
    this.#socket = socket;
    this.directoryId = directoryId;
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.status) this.onStatus(message.status);
      this.#resolversByRequestId.get(message.id)?.(message);
      this.#resolversByRequestId.delete(message.id);
    };
    this.closed = new Promise((resolve) => (socket.onclose = resolve));
    this.closed.then(() => this.#resolversByRequestId.forEach((resolve) => resolve(null)));
  }

  // Resolve to the reply, or to null if the connection closes first.
  async sendRequest(request) {
    if (this.#socket.readyState !== WebSocket.OPEN) return null;
    const id = ++this.#requestCount;
    this.#socket.send(JSON.stringify({ ...request, id }));
    return new Promise((resolve) => this.#resolversByRequestId.set(id, resolve));
  }

  close() {
    this.#socket.close();
  }
}

// Return the URL in `text` if a running server for `directoryId` accepts it. Otherwise throw
// an error with a message for the marker.
export async function verifyServerUrl(text, directoryId) {
  const url = URL.parse(text.match(/http:\/\/\S+/)?.[0] ?? "");
  if (!LOOPBACK_HOSTS.includes(url?.hostname) || !url.searchParams.has("token")) {
    throw new Error("Paste the whole address, from http://127.0.0.1 to the end of the token.");
  }
  const connection = await Connection.open(url);
  if (!connection) throw new Error("No marking server accepts that address.");
  connection.close();
  if (directoryId && connection.directoryId !== directoryId) {
    throw new Error("That server marks another directory. Start one for this page's directory.");
  }
  return url;
}

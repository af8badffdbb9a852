// Loaded before server-everything, which would listen on every interface and cannot say which free port it got.
import { Server } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.error(`listening on 127.0.0.1:${this.address().port};`));
};

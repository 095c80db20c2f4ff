// The default ids digest the folder's path, so each clone would build other files.
module.exports = { optimization: { moduleIds: "natural", chunkIds: "natural" } };

export * from "../host/fields.js";

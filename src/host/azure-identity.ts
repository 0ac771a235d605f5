// The part of @azure/identity that is built into the package. The whole would install 40 MB.
export { DefaultAzureCredential } from "@azure/identity";

/** Calls the task service. `lease` is `[owner, instance, seconds]`, and `path` follows `/tasks`. */
export function taskClient(projectEndpoint, token) {
  return async (method, path, { body, lease, query, headers } = {}) => {
    const [lease_owner, lease_instance_id, lease_duration_seconds] = lease ?? [];
    const leaseQuery = lease && { lease_owner, lease_instance_id, lease_duration_seconds };
    const search = new URLSearchParams({ "api-version": "v1", ...leaseQuery, ...query });
    const response = await fetch(`${projectEndpoint}/tasks${path}?${search}`, {
      method,
      headers: { authorization: `Bearer ${token}`, "foundry-features": "Routines=V2Preview", ...headers },
      body: JSON.stringify(body ?? (method === "PATCH" ? {} : undefined)),
    });
    const reply = await response.json().catch(() => ({}));
    return { ...reply, outcome: [response.status, response.ok ? [] : reply.error.code].flat().join(" ") };
  };
}

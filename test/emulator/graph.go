package emulator

import "net/http"

// newGraphHandler serves two Microsoft Graph routes, so that tests can use a token for a second audience.
func (a *Azure) newGraphHandler() http.HandlerFunc {
	user := object{"id": a.user.ObjectID, "displayName": "user", "userPrincipalName": a.user.Name}
	return func(w http.ResponseWriter, r *http.Request) {
		caller, ok := a.authenticate(w, r, "https://"+a.cloud.graphHost)
		if !ok {
			return
		}
		endpoint := r.Method + " " + r.URL.Path
		switch {
		case endpoint == "GET /v1.0/users":
			writeResponse(w, http.StatusOK, object{"value": []object{user}})
		case endpoint == "GET /v1.0/me" && caller.Name != "":
			writeResponse(w, http.StatusOK, user)
		default:
			writeNotFound(w, r)
		}
	}
}

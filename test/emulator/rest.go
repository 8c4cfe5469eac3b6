package emulator

import (
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
)

// object is a JSON object.
type object = map[string]any

// writeResponse writes body as indented JSON, which the fake az parses line by line.
func writeResponse(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body)
}

// writeError writes an error response in Azure's format.
func writeError(w http.ResponseWriter, status int, code, format string, args ...any) {
	writeResponse(w, status, object{"error": object{"code": code, "message": fmt.Sprintf(format, args...)}})
}

func writeNotFound(w http.ResponseWriter, r *http.Request) {
	writeError(w, http.StatusNotFound, "NotFound", "There is no route for %s %s.", r.Method, r.URL.Path)
}

// readJSON decodes the request body into target. On failure it writes an error response and returns false.
func readJSON(w http.ResponseWriter, r *http.Request, target any) bool {
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		writeError(w, http.StatusUnsupportedMediaType, "UnsupportedMediaType",
			"The content type must be application/json, not '%s'.", mediaType)
		return false
	}
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, target)
	}
	if err != nil {
		writeError(w, http.StatusBadRequest, "InvalidRequestContent", "The body is not the expected JSON: %v.", err)
	}
	return err == nil
}

// checkVersion checks a version query parameter. On failure it writes an error response and returns false.
func checkVersion(w http.ResponseWriter, r *http.Request, parameter string, supported ...string) bool {
	version := r.URL.Query().Get(parameter)
	switch {
	case version == "":
		writeError(w, http.StatusBadRequest, "MissingApiVersionParameter", "The request needs the %s parameter.", parameter)
	case !slices.Contains(supported, version):
		writeError(w, http.StatusBadRequest, "InvalidApiVersionParameter", "Version '%s' is not one of %v.", version, supported)
	default:
		return true
	}
	return false
}

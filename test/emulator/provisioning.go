package emulator

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"
)

func (a *Azure) putConsole(w http.ResponseWriter, r *http.Request) {
	var body struct{ Properties struct{ OSType string } }
	if !readJSON(w, r, &body) {
		return
	}
	c := a.container.Load()
	o := a.options
	switch {
	case !strings.EqualFold(body.Properties.OSType, "linux"):
		writeError(w, http.StatusBadRequest, "InvalidOsType", "The osType must be linux.")
	case a.loadSettings() == nil && !o.SettingsOptional:
		writeError(w, http.StatusBadRequest, "UserSettingsNotFound", "The user has no Cloud Shell settings in this tenant.")
	case o.ProviderRequired && !a.isProviderRegistered.Load():
		writeError(w, http.StatusConflict, "MissingSubscriptionRegistration",
			"The subscription is not registered for Microsoft.CloudShell.")
	case o.TenantOverQuota:
		writeError(w, o.OverQuotaStatus, "TenantActiveUserQuotaReached", "Tenant User Over Quota.")
	case o.OSTypeConflict && c.isFirst:
		writeError(w, http.StatusConflict, "DeploymentOsTypeConflict", "A console with another operating system is running.")
	case c.startProvisioning():
		writeResponse(w, http.StatusCreated, c.buildConsoleResource())
	default:
		writeResponse(w, http.StatusOK, c.buildConsoleResource())
	}
}

func (a *Azure) getConsole(w http.ResponseWriter, _ *http.Request) {
	if c, ok := a.requireRequestedContainer(w); ok {
		writeResponse(w, http.StatusOK, c.buildConsoleResource())
	}
}

func (a *Azure) deleteConsole(w http.ResponseWriter, _ *http.Request) {
	status := http.StatusNoContent
	if _, requested := a.container.Load().getAge(); requested {
		status = http.StatusOK
	}
	if err := a.replaceContainer(); err != nil {
		writeError(w, http.StatusInternalServerError, "InternalServerError", "%v", err)
		return
	}
	w.WriteHeader(status)
}

func (a *Azure) keepConsoleAlive(w http.ResponseWriter, _ *http.Request) {
	if c, ok := a.requireRequestedContainer(w); ok {
		c.keepAlive()
		w.Header().Set("x-ms-console-remaining-seconds", strconv.Itoa(int(a.options.IdleTimeout.Seconds())))
		w.WriteHeader(http.StatusOK)
	}
}

func (a *Azure) requireRequestedContainer(w http.ResponseWriter) (*container, bool) {
	c := a.container.Load()
	_, requested := c.getAge()
	if !requested {
		writeError(w, http.StatusNotFound, "ConsoleNotFound", "The user has no console.")
	}
	return c, requested
}

// startProvisioning marks the container as requested, and reports whether this call was the first to do so.
func (c *container) startProvisioning() bool {
	now := time.Now()
	if !c.requestedAt.CompareAndSwap(nil, &now) {
		return false
	}
	c.azure.goroutines.Go(func() {
		sleep(c.ctx, c.azure.options.ContainerLifetime)
		c.azure.replaceIfCurrent(c)
	})
	return true
}

func (c *container) getAge() (age time.Duration, requested bool) {
	if at := c.requestedAt.Load(); at != nil {
		return time.Since(*at), true
	}
	return 0, false
}

func (c *container) isListening() bool {
	o := c.azure.options
	age, requested := c.getAge()
	return requested && !o.ProvisioningFails && age >= o.ProvisioningTime+o.ListenerDelay
}

func (c *container) buildConsoleResource() object {
	o := c.azure.options
	properties := object{"osType": "Linux"}
	age, _ := c.getAge()
	switch {
	case age < o.ProvisioningTime:
		properties["provisioningState"] = "Pending"
	case o.ProvisioningFails:
		properties["provisioningState"] = "Failed"
	default:
		properties["provisioningState"] = "Succeeded"
		properties["uri"] = cmp.Or(o.ForeignConsoleURI, c.getURI())
	}
	return object{"properties": properties}
}

func (c *container) getURI() string {
	host := c.azure.cloud.consoleHost(c.azure.options)
	if c.azure.options.ExplicitPort {
		host += ":443"
	}
	return "https://" + host + c.path
}

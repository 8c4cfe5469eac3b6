//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

// resourceMetrics must return to their initial values, within a tolerance, after the load ends.
var resourceMetrics = []struct {
	name, metric    string
	unit, tolerance float64
}{
	{"MiB", "process_resident_memory_bytes", 1 << 20, 24},
	{"goroutines", "go_goroutines", 1, 10},
	{"threads", "go_threads", 1, 24},
	{"descriptors", "process_open_fds", 1, 10},
}

var adminAddress = regexp.MustCompile(`msg=admin address=(\S+)`)

// readResourceUsage returns the value of each of resourceMetrics for each service, ordered by service.
func (d *deployment) readResourceUsage(ctx context.Context) (values []float64, err error) {
	for _, server := range d.servers {
		page, err := d.fetchURL(ctx, "http://"+adminAddress.FindStringSubmatch(server.Log())[1]+"/metrics")
		if err != nil {
			return nil, err
		}
		for _, resource := range resourceMetrics {
			match := regexp.MustCompile(`(?m)^` + resource.metric + ` (\S+)`).FindSubmatch(page)
			if match == nil {
				return nil, fmt.Errorf("/metrics has no metric %s", resource.metric)
			}
			value, _ := strconv.ParseFloat(string(match[1]), 64)
			values = append(values, value/resource.unit)
		}
	}
	return values, nil
}

func (d *deployment) fetchURL(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: d.httpTransport, Timeout: time.Minute}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// waitUntilIdle waits for the services to evict idle callers and for their resource usage to return to initialUsage.
func (d *deployment) waitUntilIdle(ctx context.Context, initialUsage []float64) error {
	d.httpTransport.CloseIdleConnections()
	usageUnderLoad, err := d.readResourceUsage(ctx)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(150 * time.Second)
	for {
		time.Sleep(10 * time.Second)
		currentUsage, err := d.readResourceUsage(ctx)
		if err != nil {
			return err
		}
		var report []byte
		var leaks []error
		for i := range currentUsage {
			service := serviceNames[i/len(resourceMetrics)]
			resource := resourceMetrics[i%len(resourceMetrics)]
			report = fmt.Appendf(report, "%-20s%-13s%6.0f%8.0f%6.0f\n",
				service, resource.name, initialUsage[i], usageUnderLoad[i], currentUsage[i])
			if currentUsage[i] > initialUsage[i]+resource.tolerance {
				leaks = append(leaks, fmt.Errorf("%s did not release its %s", service, resource.name))
			}
		}
		if leaks == nil || time.Now().After(deadline) {
			fmt.Printf("%39s%8s%6s\n%s", "before", "loaded", "after", report)
			return errors.Join(leaks...)
		}
	}
}

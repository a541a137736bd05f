//go:build unix

// Package traffic runs apps on a lab that has kube-proxy, and a client that keeps asking each through its Service.
package traffic

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/test/internal/lab"
	"github.com/kubectl-belay/belay/test/internal/shell"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

// App is a Deployment with a Service.
type App struct {
	Name     string
	Replicas int
	// HasBudget gives it one of minAvailable 1.
	HasBudget bool
}

// server shuts down cleanly: it goes on serving for a while, as kube-proxy stops sending to it.
const server = `trap 'sleep 4; exit' TERM; sleep %d & wait; echo ok >/tmp/index.html; httpd -h /tmp; sleep 2147483647 & wait`

func (a App) manifests(startup time.Duration) string {
	podSpec := fmt.Sprintf(`topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, `+
		`whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: %s}}}], `+
		`containers: [{name: main, image: "lab.internal/busybox:1", command: [sh, -c, "`+server+`"], `+
		`readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1, failureThreshold: 30}}]`, a.Name, startup/time.Second)
	manifests := workload.Controller("Deployment", a.Name, fmt.Sprintf("replicas: %d,", a.Replicas), podSpec) +
		fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: %s}, "+
			"spec: {selector: {app: %[1]s}, ports: [{port: 80}]}}\n", a.Name)
	if a.HasBudget {
		manifests += workload.Budget(a.Name)
	}
	return manifests
}

// Manifests are for apps whose pods take startup to become Ready.
func Manifests(startup time.Duration, apps ...App) string {
	var all strings.Builder
	for _, app := range apps {
		all.WriteString(app.manifests(startup))
	}
	return all.String()
}

// client prints "APP ok|failed SECONDS" for each request. It starts once every app has answered. A request gets
// 10 s, so that a busy machine fails none. cp1 refuses without a rate limit, so that fewer of those which have
// no pod to go to are saved by a retry.
const client = `rm -f /run/stop-asking
echo 0 >/proc/sys/net/ipv4/icmp_ratemask
ask() { busybox timeout 10 busybox wget -qO /dev/null "http://$1/" 2>/dev/null; }
for app; do
  kubectl rollout status --timeout 3m "deployment/$app" >/dev/null
  until ask "$(kubectl get service "$app" -o 'jsonpath={.spec.clusterIP}')"; do sleep 0.2; done
done
for app; do
  address=$(kubectl get service "$app" -o 'jsonpath={.spec.clusterIP}')
  until [ -e /run/stop-asking ]; do
    read -r now _ </proc/uptime
    if ask "$address"; then echo "$app ok $now"; else echo "$app failed $now"; fi
    sleep 0.2
  done &
done
echo asking
wait`

// Client asks from cp1, about five times a second.
type Client struct {
	lab     *lab.Lab
	process *shell.Process
}

// Start returns once the apps are Ready, and are being asked.
func Start(ctx context.Context, l *lab.Lab, apps ...App) (*Client, error) {
	args := []string{"sh", "-ec", client, "sh"}
	for _, app := range apps {
		args = append(args, app.Name)
	}
	c := &Client{l, l.On("cp1").Start(ctx, args...)}
	_, err := c.process.Output.Await(ctx, "asking\n")
	return c, err
}

// Count is what one app's requests came to. Outage runs from each failed request to the next request.
type Count struct {
	Requests, Failed int
	Outage           time.Duration
}

// Stop gives the counts by app.
func (c *Client) Stop(ctx context.Context) (map[string]Count, error) {
	if err := c.lab.On("cp1").Run(ctx, "touch", "/run/stop-asking").Err(); err != nil {
		return nil, err
	}
	result := c.process.Wait()
	counts := map[string]Count{}
	failedAt := map[string]float64{}
	for line := range strings.Lines(result.Stdout) {
		var app, outcome string
		var now float64
		if _, err := fmt.Sscan(line, &app, &outcome, &now); err != nil {
			continue // the line that Start waits for
		}
		count := counts[app]
		count.Requests++
		count.Outage += time.Duration((now - cmp.Or(failedAt[app], now)) * float64(time.Second))
		failedAt[app] = 0
		if outcome == "failed" {
			count.Failed++
			failedAt[app] = now
		}
		counts[app] = count
	}
	return counts, result.Err()
}

package etcd

import (
	"context"
	"net/http"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	streamingspdy "k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/kubectl-belay/belay/pkg/internal/credplugin"
)

// InPod runs the etcdctl of an etcd pod's image, which has no shell. It is safe for concurrent use.
func InPod(config *rest.Config, core corev1client.CoreV1Interface, pod *corev1.Pod) Runner {
	return func(ctx context.Context, args []string) (string, error) {
		options := &corev1.PodExecOptions{Container: pod.Spec.Containers[0].Name, Command: append([]string{"etcdctl"}, args...), Stdout: true, Stderr: true}
		url := core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").VersionedParams(options, scheme.ParameterCodec).URL()
		transport, upgrader, err := upgradeFor(ctx, config)
		if err != nil {
			return "", err
		}
		executor, err := remotecommand.NewSPDYExecutorForTransports(transport, upgrader, http.MethodPost, url)
		if err != nil {
			return "", err
		}
		// The upgrade itself does not heed the context once it has connected.
		var stdout, stderr output
		ended := make(chan error, 1)
		go func() {
			ended <- executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr})
		}()
		select {
		case err = <-ended:
		case <-ctx.Done():
		}
		switch {
		case ctx.Err() != nil:
			return "", context.Cause(ctx)
		case err != nil:
			return stdout.String(), Complaint(stderr.String(), err)
		}
		return stdout.String(), nil
	}
}

// upgradeFor is client-go's, which would ignore the configuration's Dial and so go round the bastion.
func upgradeFor(ctx context.Context, config *rest.Config) (http.RoundTripper, spdy.Upgrader, error) {
	config, err := credplugin.LogIn(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	if config.Dial == nil {
		return spdy.RoundTripperFor(config)
	}
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, nil, err
	}
	upgrade, err := streamingspdy.NewRoundTripperWithConfig(streamingspdy.RoundTripperConfig{
		UpgradeTransport: &http.Transport{DialContext: config.Dial, TLSClientConfig: tlsConfig},
	})
	if err != nil {
		return nil, nil, err
	}
	transport, err := rest.HTTPWrappersForConfig(config, upgrade)
	return transport, spdy.NewUpgraderForStreaming(upgrade), err
}

// output may still be written to after its stream has failed.
type output struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.String()
}

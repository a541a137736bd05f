package drain

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/await"
)

const (
	// looks bounds the rounds of eviction. A pod that ignores the cordon comes back for ever, and
	// is left to stop with the machine.
	looks       = 2
	maxRequests = 16
)

// Drain is the emptying of one cordoned node.
type Drain struct {
	Client kubernetes.Interface
	Node   string
	// Delete goes round the budgets.
	Delete bool
	// GracePeriod, in seconds, overrides the pods' own unless it is nil.
	GracePeriod *int64
	// Confirms says that a kubelet is there to confirm that a pod has gone.
	Confirms bool
	// Only, if set, chooses the pods. The others are left to stop with the machine.
	Only func(*corev1.Pod) bool
	// Admit sees the pods of each look before any is evicted, and may stop the drain.
	Admit func(context.Context, []*corev1.Pod) error
	// Gate, if set, may hold each eviction back.
	Gate Gate
	// Report hears all that the drain is waiting for. Pods that are stopping are routine.
	Report await.Report
	// Note hears what the drain has left, or could not find out.
	Note func(string)

	requests chan struct{}
}

// Gate decides when a pod may go. It is called concurrently.
type Gate interface {
	// Ask says what must happen first, or gives "". confirms is the Drain's.
	Ask(ctx context.Context, pod *corev1.Pod, confirms bool) (waitingFor string, err error)
	// Tell follows each "", and says whether the API server has accepted the eviction.
	Tell(pod *corev1.Pod, evicted bool)
}

// Run gives the number of pods that it evicted.
func (d *Drain) Run(ctx context.Context) (evicted int, err error) {
	d.requests = make(chan struct{}, maxRequests)
	seen := map[types.UID]bool{}
	for look := 0; ; look++ {
		all, version, err := List(ctx, d.Client, d.Node)
		if err != nil {
			return len(seen), err
		}
		if err := d.Admit(ctx, all); err != nil {
			return len(seen), err
		}
		pods := slices.DeleteFunc(slices.Clone(all), func(pod *corev1.Pod) bool {
			return !d.takes(pod) || IsHeld(pod) || seen[pod.UID]
		})
		if len(pods) == 0 || look == looks {
			d.noteHeld(all)
			return len(seen), nil
		}
		if err := d.evictAll(ctx, pods, version); err != nil {
			return len(seen), err
		}
		for _, pod := range pods {
			seen[pod.UID] = true
		}
	}
}

func (d *Drain) takes(pod *corev1.Pod) bool { return !Stays(pod) && (d.Only == nil || d.Only(pod)) }

func (d *Drain) noteHeld(pods []*corev1.Pod) {
	for _, pod := range pods {
		if note := HeldNote(pod); note != "" && d.takes(pod) {
			d.Note(note)
		}
	}
}

// Tier is a pod's priority, but a storage server's is above all: it is not let go before the pods that use it.
func Tier(pod *corev1.Pod) int64 {
	if ServesStorage(pod) {
		return math.MaxInt64
	}
	if pod.Spec.Priority == nil {
		return 0
	}
	return int64(*pod.Spec.Priority)
}

// evictAll goes from the lowest tier up, so that what other pods depend on goes last.
func (d *Drain) evictAll(ctx context.Context, pods []*corev1.Pod, version string) error {
	// The watch has ended by the time that the next step begins.
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	left := newRemaining(pods)
	watching.Go(func() { left.follow(ctx, d.Client, d.Node, version) })

	tiers := map[int64][]*corev1.Pod{}
	for _, pod := range pods {
		tiers[Tier(pod)] = append(tiers[Tier(pod)], pod)
	}
	for _, tier := range slices.Sorted(maps.Keys(tiers)) {
		if err := d.evictTier(ctx, tiers[tier], left); err != nil {
			return err
		}
	}
	return nil
}

func (d *Drain) evictTier(ctx context.Context, pods []*corev1.Pod, left *remaining) error {
	waits := newWaits(d.Report)
	defer waits.notice.Close()
	group, groupCtx := errgroup.WithContext(ctx)
	for _, pod := range pods {
		group.Go(func() error { return d.evict(groupCtx, pod, waits) })
	}
	group.Go(func() error {
		for d.Confirms {
			waiting := left.of(pods)
			waits.setRemaining(waiting)
			if len(waiting) == 0 {
				break
			}
			select {
			case <-left.changed:
			case <-groupCtx.Done():
				return groupCtx.Err()
			}
		}
		return nil
	})
	return waits.notice.Explain(ctx, group.Wait())
}

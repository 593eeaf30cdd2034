package packager

import (
	"context"
	"fmt"
	"slices"

	"pinch/executor/internal/core/host"
	"pinch/internal/base/sorting"
)

// offerCache is host.Cached. It has what Learn found out, for one set of options.
type offerCache struct {
	options string
	asked   map[string]bool
	offers  map[string]Offer
}

func (o Options) offerKey() string {
	return fmt.Sprint(o.FromRepo, o.repositories(), o.DisableExcludes, o.SetOpts, o.Excludes, o.SkipVerify)
}

// Learn asks the repositories about many names in one call. Offers answers for them until the machine may have changed.
func (m *Manager) Learn(ctx context.Context, names []string, o Options) error {
	cache := host.Cached[offerCache](m.host)
	isNew := func(name string) bool { return !cache.asked[name] }
	if cache.options == o.offerKey() && !slices.ContainsFunc(names, isNew) {
		return nil
	}
	ask := m.backend.offers
	a, isApt := m.backend.(*apt)
	if isApt {
		ask = a.policies // Providers take a call each, and may never be asked for.
	}
	offers, err := ask(ctx, names, o)
	if err != nil {
		return err
	}
	m.completeOffers(offers)
	*cache = offerCache{o.offerKey(), map[string]bool{}, offers}
	for _, name := range names {
		cache.asked[name] = true
		if offer, known := offers[name]; !known {
			offers[name] = Offer{}
		} else if isApt && offer.Candidate == "" {
			delete(offers, name)
		}
	}
	return nil
}

// Knows reports whether Offers can answer from what Learn found out.
func (m *Manager) Knows(names []string, o Options) bool {
	cache := host.Cached[offerCache](m.host)
	return cache.options == o.offerKey() && !slices.ContainsFunc(names, func(name string) bool {
		_, known := cache.offers[name]
		return !known
	})
}

// Offers says what the repositories have under each name. The answer may have more names, and must not be changed.
func (m *Manager) Offers(ctx context.Context, names []string, o Options) (map[string]Offer, error) {
	if len(names) == 0 {
		return nil, nil
	} else if m.Knows(names, o) {
		return host.Cached[offerCache](m.host).offers, nil
	}
	offers, err := m.backend.offers(ctx, names, o)
	m.completeOffers(offers)
	return offers, err
}

func (m *Manager) completeOffers(offers map[string]Offer) {
	for name, offer := range offers {
		sorting.Stable(offer.Versions, m.Compare)
		slices.Sort(offer.Providers)
		offer.Versions, offer.Providers = slices.Compact(offer.Versions), slices.Compact(offer.Providers)
		if _, pins := m.backend.(*apt); !pins && offer.Candidate == "" && len(offer.Versions) > 0 {
			offer.Candidate = offer.Versions[len(offer.Versions)-1]
		}
		offers[name] = offer
	}
}

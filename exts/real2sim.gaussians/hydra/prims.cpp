#include "prims.h"

#include <pxr/imaging/hd/changeTracker.h>
#include <pxr/imaging/hd/instancer.h>

#include <atomic>

#include "instancer.h"

PXR_NAMESPACE_OPEN_SCOPE

namespace {

constexpr HdDirtyBits kMoved =
    HdChangeTracker::DirtyTransform | HdChangeTracker::DirtyInstancer | HdChangeTracker::DirtyInstanceIndex;

std::atomic<uint64_t> latestRevision{0};

}  // namespace

void HdReal2SimRprim::Sync(HdSceneDelegate* scene, HdRenderParam*, HdDirtyBits* dirty, const TfToken&) {
    _UpdateVisibility(scene, dirty);
    _UpdateInstancer(scene, dirty);
    // Only a clean instancer passes its next change on to its prototypes.
    HdInstancer::_SyncInstancerAndParents(scene->GetRenderIndex(), GetInstancerId());
    if (_drawn && (*dirty & kMoved)) _placements = HdReal2SimPlacements(scene, GetId());
    if (*dirty & HdChangeTracker::DirtyPoints) _revision = ++latestRevision;
    *dirty &= ~HdChangeTracker::AllSceneDirtyBits;
}

HdDirtyBits HdReal2SimRprim::GetInitialDirtyBitsMask() const {
    return kMoved | HdChangeTracker::DirtyPoints | HdChangeTracker::DirtyVisibility |
           HdChangeTracker::DirtyRenderTag;
}

const TfTokenVector& HdReal2SimRprim::GetBuiltinPrimvarNames() const {
    static const TfTokenVector none;
    return none;
}

void HdReal2SimDome::Sync(HdSceneDelegate* scene, HdRenderParam*, HdDirtyBits* dirty) {
    _UpdateInstancer(scene, dirty);
    HdInstancer::_SyncInstancerAndParents(scene->GetRenderIndex(), GetInstancerId());
    _placements = scene->GetVisible(GetId()) ? HdReal2SimPlacements(scene, GetId()) : VtMatrix4dArray();
    *dirty = Clean;
}

PXR_NAMESPACE_CLOSE_SCOPE

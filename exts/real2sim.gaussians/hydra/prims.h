// What the delegate keeps of each prim between frames: where it stands, and whether it was edited.
#pragma once

#include <pxr/imaging/hd/light.h>
#include <pxr/imaging/hd/rprim.h>

PXR_NAMESPACE_OPEN_SCOPE

// Splats, or a cube that may be a wall. A mesh is kept too, undrawn: Hydra fails on subsets without one.
class HdReal2SimRprim final : public HdRprim {
   public:
    HdReal2SimRprim(const SdfPath& id, bool drawn) : HdRprim(id), _drawn(drawn) {}

    void Sync(HdSceneDelegate* scene, HdRenderParam*, HdDirtyBits* dirty, const TfToken& repr) override;
    HdDirtyBits GetInitialDirtyBitsMask() const override;
    const TfTokenVector& GetBuiltinPrimvarNames() const override;

    bool IsDrawn() const { return _drawn && IsVisible(); }
    const VtMatrix4dArray& Placements() const { return _placements; }
    // It changes when the arrays were edited, and a new prim at the same path never repeats it.
    uint64_t Revision() const { return _revision; }

   private:
    HdDirtyBits _PropagateDirtyBits(HdDirtyBits bits) const override { return bits; }
    void _InitRepr(const TfToken&, HdDirtyBits*) override {}

    const bool _drawn;
    VtMatrix4dArray _placements;
    uint64_t _revision = 0;
};

class HdReal2SimDome final : public HdLight {
   public:
    using HdLight::HdLight;

    void Sync(HdSceneDelegate* scene, HdRenderParam*, HdDirtyBits* dirty) override;
    HdDirtyBits GetInitialDirtyBitsMask() const override { return AllDirty; }

    // Empty while it is hidden.
    const VtMatrix4dArray& Placements() const { return _placements; }

   private:
    VtMatrix4dArray _placements;
};

PXR_NAMESPACE_CLOSE_SCOPE

#include "render_delegate.h"

#include <pxr/imaging/hd/camera.h>
#include <pxr/imaging/hd/driver.h>
#include <pxr/imaging/hd/resourceRegistry.h>
#include <pxr/imaging/hd/tokens.h>
#include <pxr/imaging/hgi/tokens.h>

#include "instancer.h"
#include "prims.h"
#include "render_buffer.h"
#include "render_pass.h"

PXR_NAMESPACE_OPEN_SCOPE

// Splats are of the type `particleField` in a USD that has an adapter for them.
TF_DEFINE_PRIVATE_TOKENS(_delegateTokens, (particleField)((linearColour, "real2sim:linearColour")));

HdReal2SimRenderDelegate::HdReal2SimRenderDelegate(const HdRenderSettingsMap& settings)
    : HdRenderDelegate(settings), _resources(std::make_shared<HdResourceRegistry>()) {}

const TfTokenVector& HdReal2SimRenderDelegate::GetSupportedRprimTypes() const {
    static const TfTokenVector types{HdPrimTypeTokens->points, _delegateTokens->particleField,
                                     HdPrimTypeTokens->cube, HdPrimTypeTokens->mesh};
    return types;
}

const TfTokenVector& HdReal2SimRenderDelegate::GetSupportedSprimTypes() const {
    static const TfTokenVector types{HdPrimTypeTokens->camera, HdPrimTypeTokens->domeLight};
    return types;
}

const TfTokenVector& HdReal2SimRenderDelegate::GetSupportedBprimTypes() const {
    static const TfTokenVector types{HdPrimTypeTokens->renderBuffer};
    return types;
}

HdRprim* HdReal2SimRenderDelegate::CreateRprim(const TfToken& type, const SdfPath& id) {
    return new HdReal2SimRprim(id, /* drawn = */ type != HdPrimTypeTokens->mesh);
}

HdSprim* HdReal2SimRenderDelegate::CreateSprim(const TfToken& type, const SdfPath& id) {
    if (type == HdPrimTypeTokens->camera) return new HdCamera(id);
    return new HdReal2SimDome(id);
}

HdBprim* HdReal2SimRenderDelegate::CreateBprim(const TfToken&, const SdfPath& id) {
    return new HdReal2SimRenderBuffer(id);
}

HdInstancer* HdReal2SimRenderDelegate::CreateInstancer(HdSceneDelegate* scene, const SdfPath& id) {
    return new HdReal2SimInstancer(scene, id);
}

HdRenderPassSharedPtr HdReal2SimRenderDelegate::CreateRenderPass(HdRenderIndex* index,
                                                                 const HdRprimCollection& collection) {
    return std::make_shared<HdReal2SimRenderPass>(index, collection);
}

void HdReal2SimRenderDelegate::DestroyRprim(HdRprim* prim) { delete prim; }
void HdReal2SimRenderDelegate::DestroySprim(HdSprim* prim) { delete prim; }
void HdReal2SimRenderDelegate::DestroyBprim(HdBprim* prim) { delete prim; }
void HdReal2SimRenderDelegate::DestroyInstancer(HdInstancer* instancer) { delete instancer; }

HdAovDescriptor HdReal2SimRenderDelegate::GetDefaultAovDescriptor(const TfToken& name) const {
    const auto output = [](HdFormat format, auto clear) {
        return HdAovDescriptor(format, /* multiSampled = */ false, VtValue(clear));
    };
    // Eight bits of linear colour would show bands in the shadows.
    if (name == HdAovTokens->color)
        return output(_hostHasGpu ? HdFormatFloat16Vec4 : HdFormatUNorm8Vec4, GfVec4f(0));
    if (name == HdAovTokens->depth) return output(HdFormatFloat32, 1.0f);
    if (name == HdAovTokens->cameraDepth) return output(HdFormatFloat32, 0.0f);
    if (name == HdAovTokens->primId || name == HdAovTokens->instanceId) return output(HdFormatInt32, -1);
    return {};
}

HdRenderSettingDescriptorList HdReal2SimRenderDelegate::GetRenderSettingDescriptors() const {
    return {{"Linear colour", _delegateTokens->linearColour, VtValue(_hostHasGpu)}};
}

void HdReal2SimRenderDelegate::SetDrivers(const HdDriverVector& drivers) {
    _hostHasGpu = std::any_of(drivers.begin(), drivers.end(), [](const HdDriver* driver) {
        return driver->name == HgiTokens->renderDriver && !driver->driver.IsEmpty();
    });
    _PopulateDefaultSettings(GetRenderSettingDescriptors());
}

bool HdReal2SimRenderDelegate::WantsLinearColour() const {
    return GetRenderSetting<bool>(_delegateTokens->linearColour, _hostHasGpu);
}

PXR_NAMESPACE_CLOSE_SCOPE
